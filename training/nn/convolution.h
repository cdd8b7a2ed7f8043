#pragma once

#include <cstdint>
#include <optional>

#include "reel/core/ops/convolution.h"
#include "reel/training/nn/module.h"

namespace reel::nn {

// Each `Axes` is one number for every axis, or a list with one for each.
struct ConvOptions {
  Axes stride = 1;
  Axes padding = 0;
  Axes dilation = 1;
  std::int64_t groups = 1;
  bool bias = true;
};

struct ConvTransposeOptions {
  Axes stride = 1;
  Axes padding = 0;
  Axes output_padding = 0;
  Axes dilation = 1;
  std::int64_t groups = 1;
  bool bias = true;
};

// `conv1d`, `conv2d` or their transposes, from `inputs` channels to `outputs`. Use the names below.
template <int kRank, typename Options>
class Convolution : public Cloneable<Convolution<kRank, Options>> {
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

using Conv1d = Convolution<1, ConvOptions>;
using Conv2d = Convolution<2, ConvOptions>;
using ConvTranspose1d = Convolution<1, ConvTransposeOptions>;
using ConvTranspose2d = Convolution<2, ConvTransposeOptions>;

}  // namespace reel::nn
