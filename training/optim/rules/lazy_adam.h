#pragma once

#include "reel/training/optim/optimizer.h"

namespace reel::optim {

// For LazyAdam.
struct LazyAdamOptions {
  double learning_rate = 1e-3;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;

  Rule rule() const;
};

// Adam for embeddings, as PyTorch's SparseAdam defines it. A row whose gradient is all zeros keeps
// its weights and its moments, so a compiled step costs only the rows that its batch has.
using LazyAdam = OptimizerWith<LazyAdamOptions>;

}  // namespace reel::optim
