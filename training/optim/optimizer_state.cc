#include "reel/training/optim/optimizer_state.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>

#include "reel/core/base/map_each.h"
#include "reel/core/dispatch/context.h"
#include "reel/core/dispatch/no_grad.h"
#include "reel/core/ops.h"
#include "reel/core/ops/composite.h"
#include "reel/core/tensor/variable_state.h"
#include "reel/training/optim/parameters.h"
#include "reel/training/undoing.h"

namespace reel::internal {
namespace {

using optim::Rule;
using optim::RuleGroup;
using optim::Setting;
using optim::Slot;

// In the precision of the widest of `parameters`.
Variable make_setting(const std::vector<Variable>& parameters, const std::string& name,
                      double value) {
  const auto precision = [](const Variable& p) { return working_dtype(p.dtype()); };
  const Variable& widest = *std::ranges::max_element(parameters, {}, precision);
  return follower_of(widest, full({}, value, precision(widest), widest.device()), name);
}

std::string name_below(const Variable& parameter, const std::string& name) {
  return parameter.name().empty() ? name : parameter.name() + "." + name;
}

// Gradients below this leave the weight and the slots finite. A bound on the gradient costs one
// reading of it, where a look at the results would mean storing them all twice.
template <typename T>
Tensor gradient_limit(const Rule& rule, const Tensor& rate) {
  // Under half the gap between the largest numbers, so adding it to a finite one cannot overflow.
  constexpr double kLargest = std::numeric_limits<T>::max();
  constexpr double kHarmless = kLargest * (std::numeric_limits<T>::epsilon() / 4);
  Tensor limit = kHarmless / rate;
  if (rule.squares_gradient) return minimum(limit, std::sqrt(kLargest));
  return rule.slots.empty() ? limit : minimum(limit, kHarmless);
}

// A checkpoint knows settings and slots by their names, beside two of the optimizer's own.
Rule checked(Rule rule) {
  const auto require = [&](bool holds, const auto&... need) {
    if (!holds) fail(ErrorKind::kInvalidArgument, rule.name, ": a rule needs ", need...);
  };
  require(rule.update != nullptr, "an update function");
  require(!rule.settings.empty() && rule.settings[0].name == "learning_rate",
          "\"learning_rate\" as its first setting");
  std::set<std::string_view> names = {"", "learning_rate_factor", "master"};
  const auto claim = [&](const std::string& name) {
    require(names.insert(name).second, "distinct names, and \"", name, "\" is empty or taken");
  };
  for (const Setting& setting : rule.settings) claim(setting.name);
  for (const Slot& slot : rule.slots) claim(slot.name);
  return rule;
}

// Eager code on the CPU can look at a condition, and save a pass over each weight and slot.
bool can_be_read(const Tensor& condition) {
  return context.recorder == nullptr && condition.device().is_cpu() &&
         !data_of(condition).is_traced();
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

void check_setting(std::string_view optimizer, const Setting& setting) {
  const auto rounded = static_cast<float>(setting.value);
  const char* expected = nullptr;
  if (setting.range == Setting::kFraction) {
    if (!(setting.value >= 0 && rounded < 1)) expected = "0 or more and less than 1";
  } else if (setting.range == Setting::kAnySign) {
    if (!std::isfinite(rounded)) expected = "a finite number";
  } else if (!(setting.value >= 0 && std::isfinite(rounded))) {
    expected = "a finite number of 0 or more";
  }
  if (expected != nullptr) {
    fail(ErrorKind::kInvalidArgument, optimizer, ": ", setting.name, " is ", setting.value,
         ", expected ", expected);
  }
}

UpdateGroup::UpdateGroup(const RuleGroup& given, const std::string& prefix)
    : rule(checked(given.rule)),
      parameters(distinct_parameters(rule.name, given.parameters)),
      masters_(parameters.size()) {
  for (const Variable& parameter : parameters) {
    if (rule.needs_matrices && parameter.rank() < 2) {
      fail(ErrorKind::kShape, rule.name, ": parameter \"", parameter.name(), "\" has shape ",
           parameter.shape(), ", and is no matrix; give it to another rule, in a group of its own");
    }
    slots.push_back(map_each(rule.slots, [&](const Slot& slot) {
      const Tensor weight = widened(parameter.value());
      return follower_of(parameter, slot.initial ? slot.initial(weight) : zeros_like(weight),
                         name_below(parameter, slot.name));
    }));
  }
  for (const Setting& setting : rule.settings) {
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
  const bool is_known = can_be_read(condition);
  if (is_known && !condition.item<bool>()) return;
  SmallVector<Tensor, 8> values(settings.begin(), settings.end());
  values[0] = rate(factor);
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    if (!gradients.contains(parameters[i])) continue;
    update_one(i, gradients[parameters[i]], values,
               is_known ? Tensor() : condition.to(parameters[i].device()));
  }
}

void UpdateGroup::update_one(std::size_t i, const Tensor& gradient, std::span<const Tensor> values,
                             const Tensor& condition) const {
  const Variable& parameter = parameters[i];
  const DType dtype = parameter.dtype();
  SmallVector<Tensor, 8> local;
  for (const Tensor& value : values)
    local.push_back(cast(value, wide_dtype(dtype)).to(parameter.device()));
  Tensor weight = widened(parameter);
  const Variable* master = master_of(i);
  // A weight that is not its master's rounding has been assigned since the last step.
  if (master != nullptr) weight = where(cast(*master, dtype) == parameter, *master, weight);
  const SmallVector<Tensor, 4> before(slots[i].begin(), slots[i].end());
  SmallVector<Tensor, 4> state = before;
  optim::Update step(rule, weight, widened(gradient), state, local);
  rule.update(step);

  // The pass `fold_conditions` makes this choice cost nothing in a plan.
  const auto kept = [&](const Tensor& next, const Tensor& old, const Variable& owner) {
    check_type(type_of(next), type_of(old), rule.name, ": the next value of \"", owner.name(), '"');
    return condition.defined() ? where(condition, next, old) : next;
  };
  const Tensor updated = kept(step.weight, weight, parameter);
  for (std::size_t slot = 0; slot < state.size(); ++slot)
    slots[i][slot].assign(kept(state[slot], before[slot], slots[i][slot]));
  if (master != nullptr) master->assign(updated);
  parameter.assign(narrowed(updated, dtype));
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
