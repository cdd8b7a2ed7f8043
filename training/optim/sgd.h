#pragma once

#include "reel/training/optim/optimizer.h"

namespace reel::optim {

// For SGD.
struct SGDOptions {
  double learning_rate = 1e-3;
  double momentum = 0;
  double weight_decay = 0;
  bool nesterov = false;
};

// Gradient descent, as PyTorch defines it.
class SGD : public internal::OptimizerWith<SGD, SGDOptions> {
 public:
  using OptimizerWith::OptimizerWith;
};

}  // namespace reel::optim

namespace reel::internal {
template <>
UpdateRule OptimizerWith<optim::SGD, optim::SGDOptions>::rule_for(const optim::SGDOptions& options);
}  // namespace reel::internal
