#pragma once

#include <cstdint>
#include <optional>

#include "reel/core/ops/nn/convolution.h"
#include "reel/training/nn/module.h"

namespace reel::internal {

// `conv1d` to `conv3d` or a transposed one, from `inputs` channels to `outputs`.
template <int kRank, typename Options>
class Convolution : public nn::Cloneable<Convolution<kRank, Options>> {
 public:
  Convolution(std::int64_t inputs, std::int64_t outputs, const Axes& kernel,
              const Options& options = {});

  Tensor operator()(const Tensor& x) const;

  // `[outputs, inputs / groups, kernel...]`, or if transposed `[inputs, outputs / groups, ...]`.
  const Variable& weight() const { return weight_; }
  const std::optional<Variable>& bias() const { return bias_; }

 private:
  Variable weight_;
  std::optional<Variable> bias_;
  Options options_;
};

}  // namespace reel::internal

namespace reel::nn {

// Each `Axes` is one number for every axis, or a list with one for each.
struct ConvLayerOptions {
  Axes stride = 1;
  ConvPadding padding = 0;
  Axes dilation = 1;
  std::int64_t groups = 1;
  bool bias = true;
  std::optional<PadMode> padding_mode = {};  // As in ConvOptions.
};

// The same for the transposed layers.
struct ConvTransposeLayerOptions {
  Axes stride = 1;
  Axes padding = 0;
  Axes output_padding = 0;
  Axes dilation = 1;
  std::int64_t groups = 1;
  bool bias = true;
};

// Layers made with `(inputs, outputs, kernel, options)`, which have `weight()` and `bias()`.
using Conv1d = internal::Convolution<1, ConvLayerOptions>;
using Conv2d = internal::Convolution<2, ConvLayerOptions>;
using Conv3d = internal::Convolution<3, ConvLayerOptions>;
using ConvTranspose1d = internal::Convolution<1, ConvTransposeLayerOptions>;
using ConvTranspose2d = internal::Convolution<2, ConvTransposeLayerOptions>;

}  // namespace reel::nn
