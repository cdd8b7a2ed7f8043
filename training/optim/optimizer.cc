#include "reel/training/optim/optimizer.h"

#include "reel/core/ops.h"
#include "reel/core/ops/composite.h"
#include "reel/core/tensor/variable_state.h"
#include "reel/training/optim/optimizer_state.h"

namespace reel {

using namespace internal;

namespace {

void assign_setting(const std::string& optimizer, const Variable& setting, double value) {
  check_setting(optimizer, {setting.name(), value});
  setting.assign(full({}, value, setting.dtype(), setting.device()));
}

const Variable& rate_of(const OptimizerState& state, std::size_t group) {
  if (group >= state.groups.size()) {
    fail(ErrorKind::kInvalidArgument, state.name(), ": there is no group ", group, " among ",
         state.groups.size());
  }
  return state.groups[group].settings.front();
}

}  // namespace

const OptimizerState& internal::state_of(const optim::Optimizer& optimizer) {
  return *optimizer.state_.get();
}

namespace optim {

Optimizer::Optimizer(const std::vector<Variable>& parameters, const Rule& rule)
    : Optimizer(std::vector{RuleGroup{parameters, rule}}) {}

Optimizer::Optimizer(const std::vector<RuleGroup>& groups)
    : state_(make_ref<OptimizerState>(groups)) {}

Tensor Optimizer::step(const Gradients& gradients) const {
  return step(gradients, full({}, true, DType::kBool, state_->factor.device()));
}

Tensor Optimizer::step(const Gradients& gradients, const Tensor& condition) const {
  check_type(type_of(condition), {DType::kBool, {}}, state_->name(), ": the condition");
  return state_->checked_update(gradients, condition);
}

const std::vector<Variable>& Optimizer::parameters() const { return state_->parameters; }

double Optimizer::learning_rate(std::size_t group) const {
  return read_number(rate_of(state_of(*this), group).value());
}

void Optimizer::set_learning_rate(double rate) const {
  for (std::size_t group = 0; group < state_->groups.size(); ++group)
    set_learning_rate(rate, group);
}

void Optimizer::set_learning_rate(double rate, std::size_t group) const {
  assign_setting(state_->name(), rate_of(state_of(*this), group), rate);
}

double Optimizer::learning_rate_factor() const { return read_number(state_->factor.value()); }

void Optimizer::set_learning_rate_factor(double factor) const {
  assign_setting(state_->name(), state_->factor, factor);
}

std::vector<NamedVariable> Optimizer::variables() const {
  std::vector<NamedVariable> named = {{state_->factor.name(), state_->factor}};
  for (const UpdateGroup& group : state_->groups) {
    for (const Variable& setting : group.settings) named.push_back({setting.name(), setting});
  }
  int position = 0;
  for (const UpdateGroup& group : state_->groups) {
    for (std::size_t i = 0; i < group.parameters.size(); ++i, ++position) {
      for (std::size_t slot = 0; slot < group.rule.slots.size(); ++slot)
        named.push_back(
            {to_text(position, '.', group.rule.slots[slot].name), group.slots[i][slot]});
      if (const Variable* master = group.master_of(i))
        named.push_back({to_text(position, ".master"), *master});
    }
  }
  return named;
}

Optimizer Optimizer::clone() const {
  CloneScope scope;
  for (const Variable& parameter : state_->parameters) scope.keep(&state_of(parameter));
  return *this;
}

}  // namespace optim
}  // namespace reel
