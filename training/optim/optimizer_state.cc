#include "reel/training/optim/optimizer_state.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "reel/core/base/map_each.h"
#include "reel/core/dispatch/context.h"
#include "reel/core/dispatch/no_grad.h"
#include "reel/core/ops.h"
#include "reel/core/ops/composite.h"
#include "reel/core/tensor/variable_state.h"
#include "reel/training/assignment_log.h"
#include "reel/training/optim/parameters.h"

namespace reel::internal {
namespace {

// In the precision of the widest of `parameters`.
Variable make_setting(const std::vector<Variable>& parameters, const std::string& name,
                      double value) {
  const auto precision = [](const Variable& p) { return working_dtype(p.dtype()); };
  const Variable& widest = *std::ranges::max_element(parameters, {}, precision);
  return follower_of(widest, full({}, value, precision(widest), widest.device()), name);
}

std::string name_below(const Variable& parameter, const char* name) {
  return parameter.name().empty() ? name : parameter.name() + "." + name;
}

// Gradients below this leave the weight and the slots finite. A bound on the gradient costs one
// reading of it, where a look at the results would mean storing them all twice.
template <typename T>
Tensor gradient_limit(const UpdateRule& rule, const Tensor& rate) {
  // Under half the gap between the largest numbers, so adding it to a finite one cannot overflow.
  constexpr double kLargest = std::numeric_limits<T>::max();
  constexpr double kHarmless = kLargest * (std::numeric_limits<T>::epsilon() / 4);
  Tensor limit = kHarmless / rate;
  if (rule.slots.empty()) return limit;
  return minimum(limit, rule.squares_gradient ? std::sqrt(kLargest) : kHarmless);
}

std::vector<UpdateGroup> make_groups(const std::vector<RuleGroup>& given) {
  if (given.empty()) fail(ErrorKind::kInvalidArgument, "an optimizer has no parameter groups");
  std::vector<UpdateGroup> groups;
  groups.reserve(given.size());
  for (const RuleGroup& group : given)
    groups.emplace_back(group, groups.empty() ? "" : to_text("group", groups.size(), '.'));
  return groups;
}

std::vector<Variable> parameters_of(const std::vector<UpdateGroup>& groups) {
  std::vector<Variable> all;
  for (const UpdateGroup& group : groups)
    all.insert(all.end(), group.parameters.begin(), group.parameters.end());
  const std::vector<Variable> distinct = distinct_parameters(groups[0].rule.name, all);
  const auto repeated = std::ranges::mismatch(all, distinct, &Variable::aliases).in1;
  if (repeated != all.end()) {
    fail(ErrorKind::kInvalidArgument, groups[0].rule.name, ": parameter \"", repeated->name(),
         "\" is in two groups");
  }
  return all;
}

}  // namespace

void check_setting(const char* optimizer, const UpdateRule::Setting& setting) {
  if (!(setting.value >= 0 && std::isfinite(static_cast<float>(setting.value))) ||
      (setting.is_fraction && static_cast<float>(setting.value) >= 1)) {
    fail(ErrorKind::kInvalidArgument, optimizer, ": ", setting.name, " is ", setting.value,
         ", expected ",
         setting.is_fraction ? "0 or more and less than 1" : "a finite number of 0 or more");
  }
}

Tensor Update::decayed_gradient(const Tensor& decay) const {
  return where(decay == 0, gradient, gradient + decay * weight);
}

Tensor Update::choose(const Tensor& changed, const Tensor& old) const {
  return where(enabled, changed, old);
}

Tensor Update::store(std::size_t slot, Tensor value) const {
  slots[slot].assign(choose(value, slots[slot]));
  return value;
}

UpdateGroup::UpdateGroup(const RuleGroup& given, const std::string& prefix)
    : rule(given.rule),
      parameters(distinct_parameters(rule.name, given.parameters)),
      masters_(parameters.size()) {
  for (const Variable& parameter : parameters) {
    slots.push_back(map_each(rule.slots, [&](const UpdateRule::Slot& slot) {
      const Tensor zero = slot.is_count ? zeros({}, DType::kI32, parameter.device())
                                        : zeros_like(widened(parameter.value()));
      return follower_of(parameter, zero, name_below(parameter, slot.name));
    }));
  }
  for (const UpdateRule::Setting& setting : rule.settings) {
    check_setting(rule.name, setting);
    settings.push_back(make_setting(parameters, prefix + setting.name, setting.value));
  }
}

const Variable* UpdateGroup::master_of(std::size_t i) const {
  const Variable& parameter = parameters[i];
  if (!is_half(parameter.dtype())) return nullptr;
  std::optional<Variable>& master = masters_[i];
  if (!master) {
    const RecorderScope unrecorded(nullptr);
    master = follower_of(parameter, widened(parameter.value()), name_below(parameter, "master"));
    state_of(*master).may_be_unsaved = true;
  }
  return &*master;
}

Tensor UpdateGroup::rate(const Tensor& factor) const {
  const Tensor base = settings.front();
  return base * cast(factor, base.dtype()).to(base.device());
}

Tensor UpdateGroup::and_can_take(Tensor condition, const Gradients& gradients,
                                 const Tensor& factor) const {
  std::vector<Tensor> largest;
  for (const Variable& parameter : parameters) {
    if (gradients.contains(parameter) && parameter.size() > 0)
      largest.push_back(max(abs(widened(gradients[parameter]))));
  }
  // All those of one dtype and device meet in one op, so that a plan's branches stay apart till
  // then.
  while (!largest.empty()) {
    const Tensor local = cast(rate(factor), largest.back().dtype()).to(largest.back().device());
    const auto alike = std::ranges::stable_partition(largest, [&](const Tensor& x) {
      return x.dtype() != local.dtype() || x.device() != local.device();
    });
    const Tensor limit = local.is<double>() ? gradient_limit<double>(rule, local)
                                            : gradient_limit<float>(rule, local);
    const Tensor together = stack(std::vector(alike.begin(), alike.end()));
    condition = condition & min(together < limit).to(condition.device());
    largest.erase(alike.begin(), alike.end());
  }
  return condition;
}

void UpdateGroup::update(const Gradients& gradients, const Tensor& factor,
                         const Tensor& condition) const {
  SmallVector<Tensor, 8> values(settings.begin(), settings.end());
  values[0] = rate(factor);
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    const Variable& parameter = parameters[i];
    if (!gradients.contains(parameter)) continue;
    const DType dtype = parameter.dtype();
    const Device device = parameter.device();
    SmallVector<Tensor, 8> local;
    for (const Tensor& value : values) local.push_back(cast(value, wide_dtype(dtype)).to(device));
    Tensor weight = widened(parameter);
    const Variable* master = master_of(i);
    // A weight that is not its master's rounding has been assigned since the last step.
    if (master != nullptr) weight = where(cast(*master, dtype) == parameter, *master, weight);
    const Tensor updated =
        rule.update({weight, widened(gradients[parameter]), slots[i], local, condition.to(device)});
    if (master != nullptr) master->assign(updated);
    parameter.assign(narrowed(updated, dtype));
  }
}

OptimizerState::OptimizerState(const std::vector<RuleGroup>& given)
    : groups(make_groups(given)),
      parameters(parameters_of(groups)),
      factor(make_setting(parameters, "learning_rate_factor", 1)) {}

Tensor OptimizerState::and_can_take(Tensor condition, const Gradients& gradients) const {
  const NoGrad no_grad;
  for (const UpdateGroup& group : groups)
    condition = group.and_can_take(std::move(condition), gradients, factor);
  return condition;
}

void OptimizerState::update(const Gradients& gradients, const Tensor& condition) const {
  const NoGrad no_grad;
  for (const UpdateGroup& group : groups) group.update(gradients, factor, condition);
}

Tensor OptimizerState::checked_update(const Gradients& gradients, const Tensor& condition) const {
  Tensor applies = and_can_take(condition, gradients);
  if (std::ranges::none_of(parameters, [](const Variable& p) { return p.is<Float16>(); })) {
    update(gradients, applies);
    return applies;
  }
  // f16 ends at 65,504, which an ordinary step can pass, so there the results have to be looked at.
  AssignmentLog log;
  update(gradients, applies);
  applies = and_still_finite(applies, log.stop());
  undo_unless(log.stop(), applies);
  return applies;
}

}  // namespace reel::internal
