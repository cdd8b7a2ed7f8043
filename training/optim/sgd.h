#pragma once

#include <vector>

#include "reel/training/optim/optimizer.h"

namespace reel::optim {

struct SGDOptions {
  double learning_rate = 1e-3;
  double momentum = 0;
  double weight_decay = 0;
};

// Gradient descent, as PyTorch defines it.
class SGD : public Optimizer {
 public:
  explicit SGD(const std::vector<Variable>& parameters, const SGDOptions& options = {});

  // One with its own copy of the state, for the same parameters.
  SGD clone() const { return clone_of(*this); }
};

}  // namespace reel::optim
