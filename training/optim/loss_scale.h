#pragma once

#include <vector>

#include "reel/autograd/gradients.h"

namespace reel::internal {

// A factor on the loss that keeps small gradients from rounding to 0 in f16. It halves after a step
// whose gradients overflowed, and doubles after a long run of steps whose gradients did not.
class LossScale {
 public:
  explicit LossScale(const Variable& parameter);

  // The value of `loss`, with gradients that are the factor times its own.
  Tensor scaled(const Tensor& loss) const;
  Gradients unscaled(const Gradients& gradients) const;

  // Both are bools: whether the step was sound up to its loss, and whether it was then applied.
  void follow(const Tensor& had_finite_loss, const Tensor& was_applied) const;

  std::vector<NamedVariable> variables() const;

 private:
  Variable factor_;
  Variable good_steps_;  // Since the factor last changed.
};

}  // namespace reel::internal
