#pragma once

#include <cstdint>
#include <vector>

#include "reel/autograd/gradients.h"

namespace reel::internal {

// The running mean of several batches' gradients, kept in Variables so that it can be compiled.
class Accumulator {
 public:
  explicit Accumulator(const std::vector<Variable>& parameters);

  // Takes in a batch of `rows`, if the bool `condition` holds.
  void add(const Gradients& gradients, std::int64_t rows, const Tensor& condition) const;

  // The mean, for the parameters that `latest` has, and then starts again if `condition` holds.
  Gradients take(const Gradients& latest, const Tensor& condition) const;

  std::vector<NamedVariable> variables() const;

 private:
  std::vector<Variable> parameters_;
  std::vector<Variable> sums_;
  Variable rows_;
};

}  // namespace reel::internal
