#pragma once

#include "reel/training/nn/module.h"

namespace reel::nn {

// `dropout(x, rate)` in training mode, and `x` itself in eval mode.
class Dropout : public Cloneable<Dropout> {
 public:
  explicit Dropout(double rate = 0.5);

  Tensor operator()(const Tensor& x) const;

 private:
  double rate_;
};

}  // namespace reel::nn
