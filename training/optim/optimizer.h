#pragma once

#include <cstddef>
#include <vector>

#include "reel/autograd/gradients.h"
#include "reel/core/base/handle.h"
#include "reel/core/tensor/variable.h"
#include "reel/training/optim/rule.h"

namespace reel {
namespace optim {
class Optimizer;
}  // namespace optim

namespace internal {

struct OptimizerState;
const OptimizerState& state_of(const optim::Optimizer& optimizer);

}  // namespace internal

namespace optim {

// Parameters with a rule of their own.
struct RuleGroup {
  std::vector<Variable> parameters;
  Rule rule;
};

// Updates a fixed list of parameters. Its settings and moments are Variables, so a compiled step
// sees them change. Copies share them.
class Optimizer {
 public:
  explicit Optimizer(const std::vector<Variable>& parameters, const Rule& rule);
  // No parameter may be in two groups.
  //   optim::Optimizer({{matrices, optim::MuonOptions().rule()}, {others, my_rule}})
  explicit Optimizer(const std::vector<RuleGroup>& groups);

  // One with its own copy of the state, for the same parameters.
  Optimizer clone() const;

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

// An optimizer that is made from `Options`, a struct whose `rule()` gives a Rule.
template <typename Options>
class OptimizerWith : public Optimizer {
 public:
  explicit OptimizerWith(const std::vector<Variable>& parameters, const Options& options = {})
      : Optimizer(parameters, options.rule()) {}

  // No parameter may be in two groups.
  //   optim::AdamW({{matrices, {.weight_decay = 0.1}}, {biases, {.weight_decay = 0}}})
  explicit OptimizerWith(const std::vector<ParameterGroup<Options>>& groups)
      : Optimizer(with_rules(groups)) {}

  // One with its own copy of the state, for the same parameters.
  OptimizerWith clone() const {
    OptimizerWith copy = *this;
    copy.Optimizer::operator=(Optimizer::clone());
    return copy;
  }

 private:
  static std::vector<RuleGroup> with_rules(const std::vector<ParameterGroup<Options>>& groups) {
    std::vector<RuleGroup> ruled;
    ruled.reserve(groups.size());
    for (const auto& [parameters, options] : groups) ruled.push_back({parameters, options.rule()});
    return ruled;
  }
};

}  // namespace optim
}  // namespace reel
