#pragma once

#include <cstdint>

#include "reel/core/tensor/tensor.h"

// PyTorch's convolutions. The input is `[batch, channels, ...]`, with or without the batch.
namespace reel {

// Each `Axes` is one number for every axis, or a list with one for each.
struct ConvOptions {
  Axes stride = 1;
  Axes padding = 0;  // Zeros, on both sides.
  Axes dilation = 1;
  std::int64_t groups = 1;
};

// The same for the transposed convolutions.
struct ConvTransposeOptions {
  Axes stride = 1;
  Axes padding = 0;         // Taken off both sides of the result.
  Axes output_padding = 0;  // Added to its end.
  Axes dilation = 1;
  std::int64_t groups = 1;
};

// The weight is `[out, in / groups, kernel...]`, and the bias, if there is one, `[out]`.
Tensor conv1d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
              const ConvOptions& options = {});
Tensor conv2d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
              const ConvOptions& options = {});

// The weight is `[in, out / groups, kernel...]`.
Tensor conv_transpose1d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
                        const ConvTransposeOptions& options = {});
Tensor conv_transpose2d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
                        const ConvTransposeOptions& options = {});

}  // namespace reel
