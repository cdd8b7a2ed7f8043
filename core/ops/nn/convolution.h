#pragma once

#include <concepts>
#include <cstdint>
#include <optional>

#include "reel/core/ops/joining.h"
#include "reel/core/tensor/tensor.h"

// PyTorch's convolutions. The input is `[batch, channels, ...]`, with or without the batch.
namespace reel {

// How many positions a convolution adds on both sides of each axis: one number, a list, "valid" for
// none, or "same" for a result of the input's size, which needs a stride of 1.
class ConvPadding : public Axes {
 public:
  using Axes::Axes;
  ConvPadding(const Axes& widths) : Axes(widths) {}
  template <std::same_as<char> Char>
  ConvPadding(const Char* name) : Axes(0), is_same_(names_same(name)) {}

  bool is_same() const { return is_same_; }

 private:
  static bool names_same(const char* name);

  bool is_same_ = false;
};

// Each `Axes` is one number for every axis, or a list with one for each.
struct ConvOptions {
  Axes stride = 1;
  ConvPadding padding = 0;
  Axes dilation = 1;
  std::int64_t groups = 1;
  // What the padding holds in place of zeros. PyTorch calls kEdge replicate, and kWrap circular.
  std::optional<PadMode> padding_mode = {};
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
Tensor conv3d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
              const ConvOptions& options = {});

// The weight is `[in, out / groups, kernel...]`.
Tensor conv_transpose1d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
                        const ConvTransposeOptions& options = {});
Tensor conv_transpose2d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
                        const ConvTransposeOptions& options = {});

// The same with options and no bias. As templates, these leave `{}` to mean the bias.
template <typename = void>
Tensor conv1d(const Tensor& x, const Tensor& weight, const ConvOptions& options) {
  return conv1d(x, weight, {}, options);
}
template <typename = void>
Tensor conv2d(const Tensor& x, const Tensor& weight, const ConvOptions& options) {
  return conv2d(x, weight, {}, options);
}
template <typename = void>
Tensor conv3d(const Tensor& x, const Tensor& weight, const ConvOptions& options) {
  return conv3d(x, weight, {}, options);
}
template <typename = void>
Tensor conv_transpose1d(const Tensor& x, const Tensor& weight,
                        const ConvTransposeOptions& options) {
  return conv_transpose1d(x, weight, {}, options);
}
template <typename = void>
Tensor conv_transpose2d(const Tensor& x, const Tensor& weight,
                        const ConvTransposeOptions& options) {
  return conv_transpose2d(x, weight, {}, options);
}

}  // namespace reel
