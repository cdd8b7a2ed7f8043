#pragma once

#include <vector>

#include "reel/training/optim/optimizer.h"

namespace reel::optim {

struct AdamWOptions {
  double learning_rate = 1e-3;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  double weight_decay = 0.01;
};

// Adam with decoupled weight decay, as PyTorch defines it. Each parameter counts its own steps.
class AdamW : public Optimizer {
 public:
  explicit AdamW(const std::vector<Variable>& parameters, const AdamWOptions& options = {});

  // One with its own copy of the state, for the same parameters.
  AdamW clone() const { return clone_of(*this); }
};

}  // namespace reel::optim
