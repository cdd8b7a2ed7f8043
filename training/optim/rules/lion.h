#pragma once

#include "reel/training/optim/optimizer.h"

namespace reel::optim {

// For Lion.
struct LionOptions {
  double learning_rate = 1e-4;
  double beta1 = 0.9;   // The momentum's share in the direction of a step.
  double beta2 = 0.99;  // How much of the momentum each step keeps.
  double weight_decay = 0;

  Rule rule() const;
};

// Moves each weight by the learning rate, against the sign of a mix of its gradient and its
// momentum (Chen and others, 2023). It keeps half of Adam's state.
using Lion = OptimizerWith<LionOptions>;

}  // namespace reel::optim
