#pragma once

#include "reel/core/tensor/tensor.h"

// PyTorch's pooling, of floating-point `[batch, channels, ...]`, with or without the batch. Each
// `Axes` is one number for every axis, or a list with one for each.
namespace reel {

// For `max_pool1d`, `max_pool2d` and their layers.
struct MaxPoolOptions {
  Axes stride = {};  // The kernel's size, unless given.
  Axes padding = 0;
  Axes dilation = 1;
  bool ceil_mode = false;  // Whether a last window may run past the end.
};

// For `avg_pool1d`, `avg_pool2d` and their layers.
struct AvgPoolOptions {
  Axes stride = {};  // The kernel's size, unless given.
  Axes padding = 0;
  bool count_include_pad = true;  // Whether the padding's zeros count toward the divisor.
  bool ceil_mode = false;         // Whether a last window may run past the end.
};

// NaN is kept. Of a tie, the first gets the gradient.
Tensor max_pool1d(const Tensor& x, const Axes& kernel, const MaxPoolOptions& options = {});
Tensor max_pool2d(const Tensor& x, const Axes& kernel, const MaxPoolOptions& options = {});

Tensor avg_pool1d(const Tensor& x, const Axes& kernel, const AvgPoolOptions& options = {});
Tensor avg_pool2d(const Tensor& x, const Axes& kernel, const AvgPoolOptions& options = {});

}  // namespace reel
