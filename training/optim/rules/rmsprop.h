#pragma once

#include "reel/training/optim/optimizer.h"

namespace reel::optim {

// For RMSprop.
struct RMSpropOptions {
  double learning_rate = 1e-2;
  double alpha = 0.99;  // How much of the running averages each step keeps.
  double epsilon = 1e-8;
  double weight_decay = 0;
  double momentum = 0;
  bool centered = false;  // Whether it divides by the gradient's deviation, not its magnitude.

  Rule rule() const;
};

// As PyTorch defines it.
using RMSprop = OptimizerWith<RMSpropOptions>;

}  // namespace reel::optim
