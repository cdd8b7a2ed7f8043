#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "reel/training/optim/optimizer.h"

namespace reel::internal {

// The parameters that share one set of settings, with the state of each.
class UpdateGroup {
 public:
  UpdateGroup(const optim::RuleGroup& given, const std::string& prefix);

  // Both take the factor on the learning rate. The first narrows `condition` to gradients that
  // `update` is sure to leave finite.
  Tensor and_can_take(Tensor condition, const Gradients& gradients, const Tensor& factor) const;
  void update(const Gradients& gradients, const Tensor& factor, const Tensor& condition) const;

  // The f32 copy of parameter `i`, which keeps the small steps that a half type would round away.
  // Only a parameter of a half type has one.
  const Variable* master_of(std::size_t i) const;

  optim::Rule rule;
  std::vector<Variable> parameters;
  std::vector<Variable> settings;
  std::vector<std::vector<Variable>> slots;  // One list to a parameter.

 private:
  Tensor rate(const Tensor& factor) const;
  // An undefined `condition` holds.
  void update_one(std::size_t i, const Tensor& gradient, std::span<const Tensor> values,
                  const Tensor& condition) const;

  // Each is made when it is first needed, since a parameter may be converted at any time.
  mutable std::vector<std::optional<Variable>> masters_;
};

// What stands behind an Optimizer.
struct OptimizerState final : HandleState {
  explicit OptimizerState(const std::vector<optim::RuleGroup>& given);

  Ref<HandleState> duplicate() override { return make_ref<OptimizerState>(*this); }

  const std::string& name() const { return groups[0].rule.name; }

  // Whether `condition` holds, and the gradients are finite and small enough for the update to be.
  Tensor and_can_take(Tensor condition, const Gradients& gradients) const;

  // Updates every parameter if `condition` holds, whatever the gradients are.
  void update(const Gradients& gradients, const Tensor& condition) const;

  // Updates every parameter, or none if one would not stay finite. Returns which.
  Tensor checked_update(const Gradients& gradients, const Tensor& condition) const;

  std::vector<UpdateGroup> groups;
  std::vector<Variable> parameters;
  Variable factor;
};

// Throws, in the name of `optimizer`, unless the setting's value is in its range.
void check_setting(std::string_view optimizer, const optim::Setting& setting);

}  // namespace reel::internal
