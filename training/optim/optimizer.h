#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "reel/autograd/gradients.h"
#include "reel/core/base/handle.h"
#include "reel/core/tensor/variable.h"

namespace reel {
namespace optim {
class Optimizer;
}  // namespace optim

namespace internal {

struct OptimizerState;
const OptimizerState& state_of(const optim::Optimizer& optimizer);

// One parameter's part in a step. All is f32 for a parameter of a half type.
struct Update {
  Tensor weight;
  Tensor gradient;
  std::span<const Variable> slots;
  std::span<const Tensor> settings;
  Tensor enabled;  // A bool of rank 0.

  // The gradient plus `decay` times the weight. A decay of 0 adds nothing, even to an infinity.
  Tensor decayed_gradient(const Tensor& decay) const;
  // `changed` if the step is enabled, and otherwise `old`.
  Tensor choose(const Tensor& changed, const Tensor& old) const;
  // Assigns a slot if the step is enabled, and returns `value`.
  Tensor store(std::size_t slot, Tensor value) const;
};

// What sets one optimizer apart from another.
struct UpdateRule {
  struct Setting {
    const char* name;
    double value;
    bool is_fraction = false;  // Below 1, as well as finite and not negative.
  };

  // State that each parameter has, starting at zero: of the weight's type, or an i32 count.
  struct Slot {
    const char* name;
    bool is_count = false;
  };

  const char* name;
  std::vector<Setting> settings;  // The first is the learning rate.
  std::vector<Slot> slots;
  bool squares_gradient = false;  // Whether a slot holds its square, which overflows sooner.
  bool skips_zero_rows = false;   // Whether a row whose gradient is zero changes nothing.

  // Assigns the slots, and returns the weight that follows the step.
  Tensor (*update)(const Update& update);
};

struct RuleGroup {
  std::vector<Variable> parameters;
  UpdateRule rule;
};

}  // namespace internal

namespace optim {

// Updates a fixed list of parameters. Its settings and moments are Variables, so a compiled step
// sees them change. Copies share them.
class Optimizer {
 public:
  // Updates the parameters, and returns true as a bool tensor of rank 0. If a gradient is not
  // finite, or is so large that the update could overflow, it changes nothing and returns false. A
  // parameter that has no gradient is left untouched, and so is its state.
  Tensor step(const Gradients& gradients) const;
  // The same if `condition`, a bool of rank 0, holds. Otherwise nothing changes.
  Tensor step(const Gradients& gradients, const Tensor& condition) const;

  // Those of every group.
  const std::vector<Variable>& parameters() const;

  // That of a group, before the factor below.
  double learning_rate(std::size_t group = 0) const;
  // Sets that of every group, or of one.
  void set_learning_rate(double rate) const;
  void set_learning_rate(double rate, std::size_t group) const;

  // What a step multiplies every group's learning rate by, which starts as 1. A Trainer that has a
  // schedule uses that in its place, and leaves this as it was.
  double learning_rate_factor() const;
  void set_learning_rate_factor(double factor) const;

  // The settings by name, with "group<number>." before those of later groups, then each parameter's
  // state as "<position>.<name>". That of a half parameter includes "master", its f32 copy.
  std::vector<NamedVariable> variables() const;

 protected:
  explicit Optimizer(const std::vector<internal::RuleGroup>& groups);

  void keep_parameters(internal::CloneScope& scope) const;

 private:
  friend const internal::OptimizerState& internal::state_of(const Optimizer& optimizer);

  internal::Handle<internal::OptimizerState> state_;
};

// Parameters with settings of their own.
template <typename Options>
struct ParameterGroup {
  std::vector<Variable> parameters;
  Options options;
};

}  // namespace optim

namespace internal {

// The constructors and `clone` of the optimizer `Self`.
template <typename Self, typename Options>
class OptimizerWith : public optim::Optimizer {
 public:
  explicit OptimizerWith(const std::vector<Variable>& parameters, const Options& options = {})
      : Optimizer({{parameters, rule_for(options)}}) {}

  // No parameter may be in two groups.
  //   optim::AdamW({{matrices, {.weight_decay = 0.1}}, {biases, {.weight_decay = 0}}})
  explicit OptimizerWith(const std::vector<optim::ParameterGroup<Options>>& groups)
      : Optimizer(with_rules(groups)) {}

  // One with its own copy of the state, for the same parameters.
  Self clone() const {
    CloneScope scope;
    keep_parameters(scope);
    return static_cast<const Self&>(*this);
  }

 private:
  static UpdateRule rule_for(const Options& options);

  static std::vector<RuleGroup> with_rules(
      const std::vector<optim::ParameterGroup<Options>>& groups) {
    std::vector<RuleGroup> ruled;
    ruled.reserve(groups.size());
    for (const auto& [parameters, options] : groups)
      ruled.push_back({parameters, rule_for(options)});
    return ruled;
  }
};

}  // namespace internal
}  // namespace reel
