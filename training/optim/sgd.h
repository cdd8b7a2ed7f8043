#pragma once

#include "reel/training/optim/optimizer.h"

namespace reel::optim {

struct SGDOptions {
  double learning_rate = 1e-3;
  double momentum = 0;
  double weight_decay = 0;
  bool nesterov = false;
};

// Gradient descent, as PyTorch defines it.
using SGD = OptimizerWith<SGDOptions>;

template <>
internal::UpdateRule SGD::rule_for(const SGDOptions& options);

}  // namespace reel::optim
