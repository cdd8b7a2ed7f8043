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

// Dropout of whole channels of `[batch, channels, height, width]`, with or without the batch.
class Dropout2d : public Cloneable<Dropout2d> {
 public:
  explicit Dropout2d(double rate = 0.5);

  Tensor operator()(const Tensor& x) const;

 private:
  double rate_;
};

}  // namespace reel::nn
