#pragma once

#include "reel/training/optim/optimizer.h"

namespace reel::optim {

// For SGD.
struct SGDOptions {
  double learning_rate = 1e-3;
  double momentum = 0;
  double weight_decay = 0;
  bool nesterov = false;

  Rule rule() const;
};

// Gradient descent, as PyTorch defines it.
using SGD = OptimizerWith<SGDOptions>;

}  // namespace reel::optim
