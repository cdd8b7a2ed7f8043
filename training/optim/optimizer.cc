#include "reel/training/optim/optimizer.h"

#include <algorithm>
#include <cmath>

#include "reel/core/column.h"
#include "reel/core/no_grad.h"
#include "reel/core/ops/composite.h"
#include "reel/core/variable_state.h"
#include "reel/training/optim/parameters.h"

namespace reel {
namespace internal {
namespace {

void check_setting(const char* optimizer, const UpdateRule::Setting& setting) {
  if (!(setting.value >= 0 && std::isfinite(static_cast<float>(setting.value))) ||
      (setting.is_fraction && static_cast<float>(setting.value) >= 1)) {
    fail(ErrorKind::kInvalidArgument, optimizer, ": ", setting.name, " is ", setting.value,
         ", expected ",
         setting.is_fraction ? "0 or more and less than 1" : "a finite number of 0 or more");
  }
}

// In the precision of the widest of `parameters`.
Variable make_setting(const std::vector<Variable>& parameters, const std::string& name,
                      double value) {
  const auto precision = [](const Variable& p) { return working_dtype(p.dtype()); };
  const Variable& widest = *std::ranges::max_element(parameters, {}, precision);
  return follower_of(widest, full({}, value, precision(widest), widest.device()), name);
}

void assign_setting(const char* optimizer, const Variable& setting, double value) {
  check_setting(optimizer, {setting.name().c_str(), value});
  setting.assign(full({}, value, setting.dtype(), setting.device()));
}

struct Group {
  Group(const RuleGroup& given, const std::string& prefix) : rule(given.rule) {
    parameters = distinct_parameters(rule.name, given.parameters);
    for (const Variable& parameter : parameters) {
      const std::string path = parameter.name().empty() ? "" : parameter.name() + ".";
      slots.push_back(column(rule.slots, [&](const UpdateRule::Slot& slot) {
        const Tensor zero = slot.is_count ? zeros({}, DType::kI32, parameter.device())
                                          : zeros_like(widened(parameter.value()));
        return follower_of(parameter, zero, path + slot.name);
      }));
    }
    for (const UpdateRule::Setting& setting : rule.settings) {
      check_setting(rule.name, setting);
      settings.push_back(make_setting(parameters, prefix + setting.name, setting.value));
    }
  }

  void step(const Gradients& gradients, const Tensor& factor, const Tensor& condition) const {
    SmallVector<Tensor, 8> values(settings.begin(), settings.end());
    values[0] *= cast(factor, values[0].dtype()).to(values[0].device());
    for (std::size_t i = 0; i < parameters.size(); ++i) {
      const Variable& parameter = parameters[i];
      if (!gradients.contains(parameter)) continue;
      const DType dtype = parameter.dtype();
      const Device device = parameter.device();
      SmallVector<Tensor, 8> local;
      for (const Tensor& value : values) local.push_back(cast(value, wide_dtype(dtype)).to(device));
      const Update update{widened(parameter), widened(gradients[parameter]), slots[i], local,
                          condition.to(device)};
      parameter.assign(narrowed(rule.update(update), dtype));
    }
  }

  UpdateRule rule;
  std::vector<Variable> parameters;
  std::vector<Variable> settings;
  std::vector<std::vector<Variable>> slots;  // One list to a parameter.
};

std::vector<Group> make_groups(const std::vector<RuleGroup>& given) {
  if (given.empty()) fail(ErrorKind::kInvalidArgument, "an optimizer has no parameter groups");
  std::vector<Group> groups;
  groups.reserve(given.size());
  for (const RuleGroup& group : given)
    groups.emplace_back(group, groups.empty() ? "" : to_text("group", groups.size(), '.'));
  return groups;
}

std::vector<Variable> parameters_of(const std::vector<Group>& groups) {
  std::vector<Variable> all;
  for (const Group& group : groups)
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

struct OptimizerState final : HandleState {
  explicit OptimizerState(const std::vector<RuleGroup>& given)
      : groups(make_groups(given)),
        parameters(parameters_of(groups)),
        factor(make_setting(parameters, "learning_rate_factor", 1)) {}

  Ref<HandleState> duplicate() override { return make_ref<OptimizerState>(*this); }

  const char* name() const { return groups[0].rule.name; }

  const Variable& learning_rate(std::size_t group) const {
    if (group >= groups.size()) {
      fail(ErrorKind::kInvalidArgument, name(), ": there is no group ", group, " among ",
           groups.size());
    }
    return groups[group].settings.front();
  }

  std::vector<Group> groups;
  std::vector<Variable> parameters;
  Variable factor;
};

}  // namespace internal

namespace optim {

using namespace internal;

Optimizer::Optimizer(const std::vector<RuleGroup>& groups)
    : state_(make_ref<OptimizerState>(groups)) {}

void Optimizer::step(const Gradients& gradients) const {
  step(gradients, full({}, true, DType::kBool, state_->factor.device()));
}

void Optimizer::step(const Gradients& gradients, const Tensor& condition) const {
  check_type(type_of(condition), {DType::kBool, {}}, state_->name(), ": the condition");
  const NoGrad no_grad;
  for (const Group& group : state_->groups) group.step(gradients, state_->factor, condition);
}

const std::vector<Variable>& Optimizer::parameters() const { return state_->parameters; }

double Optimizer::learning_rate(std::size_t group) const {
  return read_number(state_->learning_rate(group).value());
}

void Optimizer::set_learning_rate(double rate) const {
  for (std::size_t group = 0; group < state_->groups.size(); ++group)
    set_learning_rate(rate, group);
}

void Optimizer::set_learning_rate(double rate, std::size_t group) const {
  assign_setting(state_->name(), state_->learning_rate(group), rate);
}

double Optimizer::learning_rate_factor() const { return read_number(state_->factor.value()); }

void Optimizer::set_learning_rate_factor(double factor) const {
  assign_setting(state_->name(), state_->factor, factor);
}

std::vector<NamedVariable> Optimizer::variables() const {
  std::vector<NamedVariable> named = {{state_->factor.name(), state_->factor}};
  for (const Group& group : state_->groups) {
    for (const Variable& setting : group.settings) named.push_back({setting.name(), setting});
  }
  int position = 0;
  for (const Group& group : state_->groups) {
    for (const std::vector<Variable>& slots : group.slots) {
      for (std::size_t i = 0; i < slots.size(); ++i)
        named.push_back({to_text(position, '.', group.rule.slots[i].name), slots[i]});
      ++position;
    }
  }
  return named;
}

void Optimizer::keep_parameters(CloneScope& scope) const {
  for (const Variable& parameter : state_->parameters) scope.keep(&state_of(parameter));
}

}  // namespace optim
}  // namespace reel
