#pragma once

#include <cstdint>

#include "reel/training/nn/module.h"

namespace reel::nn {

struct LayerNormOptions {
  double epsilon = 1e-5;
};

// `layer_norm` over a last axis of `width`, with a weight that starts at 1 and a bias at 0.
class LayerNorm : public Cloneable<LayerNorm> {
 public:
  explicit LayerNorm(std::int64_t width, const LayerNormOptions& options = {});

  Tensor operator()(const Tensor& x) const;

  const Variable& weight() const { return weight_; }
  const Variable& bias() const { return bias_; }

 private:
  Variable weight_;
  Variable bias_;
  double epsilon_;
};

}  // namespace reel::nn
