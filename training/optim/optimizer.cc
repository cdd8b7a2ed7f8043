#include "reel/training/optim/optimizer.h"

#include <algorithm>
#include <cmath>

#include "reel/core/column.h"
#include "reel/core/no_grad.h"
#include "reel/core/ops/composite.h"
#include "reel/core/variable_state.h"
#include "reel/training/state.h"

namespace reel {
namespace internal {

struct OptimizerState final : HandleState {
  Ref<HandleState> duplicate() override { return make_ref<OptimizerState>(*this); }

  UpdateRule rule{};
  std::vector<Variable> parameters;
  std::vector<Variable> settings;
  std::vector<std::vector<Variable>> slots;  // One list to a parameter.
};

namespace {

void check_setting(const char* optimizer, const UpdateRule::Setting& setting) {
  if (!(setting.value >= 0 && std::isfinite(static_cast<float>(setting.value))) ||
      (setting.is_fraction && static_cast<float>(setting.value) >= 1)) {
    fail(ErrorKind::kInvalidArgument, optimizer, ": ", setting.name, " is ", setting.value,
         ", expected ",
         setting.is_fraction ? "0 or more and less than 1" : "a finite number of 0 or more");
  }
}

Variable follower_of(const Variable& parameter, const Tensor& value, const std::string& name) {
  Variable variable(value, {.trainable = false, .name = name});
  state_of(variable).follow(&state_of(parameter));
  return variable;
}

}  // namespace
}  // namespace internal

namespace optim {

using namespace internal;

Optimizer::Optimizer(const std::vector<Variable>& parameters, const UpdateRule& rule)
    : state_(make_ref<OptimizerState>()) {
  if (parameters.empty()) fail(ErrorKind::kInvalidArgument, rule.name, ": there are no parameters");
  state_->rule = rule;
  const auto named =
      column(parameters, [](const Variable& p) { return NamedVariable{p.name(), p}; });
  for (const auto& [name, parameter] : without_aliases(named)) {
    if (!is_inexact(parameter.dtype())) {
      fail(ErrorKind::kDTypeMismatch, rule.name, ": parameter \"", name, "\" is ",
           parameter.dtype());
    }
    const std::string prefix = name.empty() ? "" : name + ".";
    state_->parameters.push_back(parameter);
    state_->slots.push_back(column(rule.slots, [&](const UpdateRule::Slot& slot) {
      const Tensor zero = slot.is_count ? zeros({}, DType::kI32, parameter.device())
                                        : zeros_like(widened(parameter.value()));
      return follower_of(parameter, zero, prefix + slot.name);
    }));
  }
  const auto precision = [](const Variable& p) { return wide_dtype(real_dtype(p.dtype())); };
  const Variable& widest = *std::ranges::max_element(parameters, {}, precision);
  for (const UpdateRule::Setting& setting : rule.settings) {
    check_setting(rule.name, setting);
    state_->settings.push_back(follower_of(
        widest, full({}, setting.value, precision(widest), widest.device()), setting.name));
  }
}

void Optimizer::step(const Gradients& gradients) const {
  const NoGrad no_grad;
  for (std::size_t i = 0; i < state_->parameters.size(); ++i) {
    const Variable& parameter = state_->parameters[i];
    if (!gradients.contains(parameter)) continue;
    SmallVector<Tensor, 8> settings;
    for (const Variable& setting : state_->settings)
      settings.push_back(cast(setting, wide_dtype(parameter.dtype())).to(parameter.device()));
    const Tensor weight = state_->rule.update(widened(parameter), widened(gradients[parameter]),
                                              state_->slots[i], settings);
    parameter.assign(narrowed(weight, parameter.dtype()));
  }
}

const std::vector<Variable>& Optimizer::parameters() const { return state_->parameters; }

double Optimizer::learning_rate() const {
  return cast(state_->settings.front().value().to(Device::cpu()), DType::kF64).item<double>();
}

void Optimizer::set_learning_rate(double rate) const {
  check_setting(state_->rule.name, {state_->rule.settings.front().name, rate});
  const Variable& setting = state_->settings.front();
  setting.assign(full({}, rate, setting.dtype(), setting.device()));
}

std::vector<NamedVariable> Optimizer::variables() const {
  std::vector<NamedVariable> named =
      column(state_->settings, [](const Variable& v) { return NamedVariable{v.name(), v}; });
  for (std::size_t i = 0; i < state_->slots.size(); ++i) {
    for (std::size_t j = 0; j < state_->slots[i].size(); ++j) {
      named.push_back({to_text(i, '.', state_->rule.slots[j].name), state_->slots[i][j]});
    }
  }
  return named;
}

void Optimizer::keep_parameters(CloneScope& scope) const {
  for (const Variable& parameter : state_->parameters) scope.keep(&state_of(parameter));
}

}  // namespace optim
}  // namespace reel
