#pragma once

#include "reel/training/optim/optimizer.h"

// Both are as PyTorch defines them, and each parameter counts its own steps.
namespace reel::optim {

// For Adam.
struct AdamOptions {
  double learning_rate = 1e-3;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  double weight_decay = 0;  // Times the weight, it is added to the gradient.
};

// For AdamW.
struct AdamWOptions {
  double learning_rate = 1e-3;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  double weight_decay = 0.01;  // Shrinks the weight, and stays out of the moments.
};

// Adam, with any weight decay in the gradient.
class Adam : public internal::OptimizerWith<Adam, AdamOptions> {
 public:
  using OptimizerWith::OptimizerWith;
};

// Adam, with the weight decay kept apart.
class AdamW : public internal::OptimizerWith<AdamW, AdamWOptions> {
 public:
  using OptimizerWith::OptimizerWith;
};

}  // namespace reel::optim

namespace reel::internal {
template <>
UpdateRule OptimizerWith<optim::Adam, optim::AdamOptions>::rule_for(
    const optim::AdamOptions& options);
template <>
UpdateRule OptimizerWith<optim::AdamW, optim::AdamWOptions>::rule_for(
    const optim::AdamWOptions& options);
}  // namespace reel::internal
