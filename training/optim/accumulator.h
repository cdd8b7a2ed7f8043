#pragma once

#include <vector>

#include "reel/autograd/gradients.h"
#include "reel/training/optim/used_rows.h"

namespace reel::internal {

// The weighted sum of several batches' gradients, kept in Variables so that it can be compiled.
class Accumulator {
 public:
  explicit Accumulator(const std::vector<Variable>& parameters);

  // Takes in a batch that counts for `weight`, if the bool `condition` holds.
  void add(const Gradients& gradients, const Tensor& weight, const Tensor& condition) const;

  // Whether it has taken in any batch, as a bool tensor.
  Tensor has_any() const;

  // The mean, or with `is_sum` the sum, for the parameters that `latest` has. Then it starts again.
  // The sum of a table in `rows` must be zero outside its list.
  Gradients take(const Gradients& latest, bool is_sum, const RowLists& rows) const;

  // The sum of the weights, whose dtype and device a weight should have.
  const Variable& divisor() const { return divisor_; }

  std::vector<NamedVariable> variables() const;

 private:
  std::vector<Variable> parameters_;
  std::vector<Variable> sums_;
  Variable divisor_;
};

}  // namespace reel::internal
