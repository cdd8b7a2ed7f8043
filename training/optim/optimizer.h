#pragma once

#include <span>
#include <vector>

#include "reel/autograd/gradients.h"
#include "reel/core/handle.h"
#include "reel/core/variable.h"

namespace reel {
namespace internal {

struct OptimizerState;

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

  // Assigns the slots, and returns the new weight. All are f32 for a parameter of a half type.
  Tensor (*update)(const Tensor& weight, const Tensor& gradient, std::span<const Variable> slots,
                   std::span<const Tensor> settings);
};

}  // namespace internal

namespace optim {

// Updates a fixed list of parameters. Its settings and moments are Variables, so a compiled step
// sees them change. Copies share them.
class Optimizer {
 public:
  // A parameter that has no gradient is left untouched, and so is its state.
  void step(const Gradients& gradients) const;

  const std::vector<Variable>& parameters() const;

  double learning_rate() const;
  void set_learning_rate(double rate) const;

  // The settings by name, then each parameter's state as "<position>.<name>".
  std::vector<NamedVariable> variables() const;

 protected:
  Optimizer(const std::vector<Variable>& parameters, const internal::UpdateRule& rule);

  template <typename Self>
  static Self clone_of(const Self& optimizer) {
    internal::CloneScope scope;
    optimizer.keep_parameters(scope);
    return optimizer;
  }

 private:
  void keep_parameters(internal::CloneScope& scope) const;

  internal::Handle<internal::OptimizerState> state_;
};

}  // namespace optim
}  // namespace reel
