#pragma once

#include "reel/training/optim/optimizer.h"

// Both are as PyTorch defines them, and each parameter counts its own steps.
namespace reel::optim {

struct AdamOptions {
  double learning_rate = 1e-3;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  double weight_decay = 0;  // Times the weight, it is added to the gradient.
};

struct AdamWOptions {
  double learning_rate = 1e-3;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  double weight_decay = 0.01;  // Shrinks the weight, and stays out of the moments.
};

using Adam = OptimizerWith<AdamOptions>;
using AdamW = OptimizerWith<AdamWOptions>;

template <>
internal::UpdateRule Adam::rule_for(const AdamOptions& options);
template <>
internal::UpdateRule AdamW::rule_for(const AdamWOptions& options);

}  // namespace reel::optim
