#pragma once

#include "reel/training/optim/optimizer.h"

namespace reel::optim {

// For Muon.
struct MuonOptions {
  double learning_rate = 1e-3;
  double weight_decay = 0.1;
  double momentum = 0.95;
  bool nesterov = true;
  double epsilon = 1e-7;  // The least norm that a matrix is divided by.
  int iterations = 5;     // Of Newton and Schulz's method.
  // Whether a step is scaled to the size of AdamW's, so that the two can share a learning rate.
  // Otherwise it is scaled by sqrt(max(1, rows / columns)).
  bool match_adamw = false;

  Rule rule() const;
};

// Moves each real matrix along its momentum, made nearly orthogonal. It is as PyTorch defines it,
// but works in the weight's precision, and takes a convolution's weight as `[out, rest]`. Give
// biases, norms and embeddings to another rule, in a group of their own.
using Muon = OptimizerWith<MuonOptions>;

}  // namespace reel::optim
