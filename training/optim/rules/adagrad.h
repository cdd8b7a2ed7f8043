#pragma once

#include "reel/training/optim/optimizer.h"

namespace reel::optim {

// For Adagrad.
struct AdagradOptions {
  double learning_rate = 1e-2;
  double epsilon = 1e-10;
  double initial_accumulator = 0;  // What the sum of the squared gradients starts from.
  double weight_decay = 0;

  Rule rule() const;
};

// As PyTorch defines it. With no weight decay, a compiled step costs only the rows of an embedding
// that its batch has.
using Adagrad = OptimizerWith<AdagradOptions>;

}  // namespace reel::optim
