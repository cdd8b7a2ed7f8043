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
  bool amsgrad = false;     // Whether it divides by the largest second moment so far.

  Rule rule() const;
};

// For AdamW.
struct AdamWOptions {
  double learning_rate = 1e-3;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  double weight_decay = 0.01;  // Shrinks the weight, and stays out of the moments.
  bool amsgrad = false;        // Whether it divides by the largest second moment so far.

  Rule rule() const;
};

// Adam, with any weight decay in the gradient.
using Adam = OptimizerWith<AdamOptions>;

// Adam, with the weight decay kept apart.
using AdamW = OptimizerWith<AdamWOptions>;

}  // namespace reel::optim
