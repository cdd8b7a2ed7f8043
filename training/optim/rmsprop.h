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
};

// As PyTorch defines it.
class RMSprop : public internal::OptimizerWith<RMSprop, RMSpropOptions> {
 public:
  using OptimizerWith::OptimizerWith;
};

}  // namespace reel::optim

namespace reel::internal {
template <>
UpdateRule OptimizerWith<optim::RMSprop, optim::RMSpropOptions>::rule_for(
    const optim::RMSpropOptions& options);
}  // namespace reel::internal
