#pragma once

#include <utility>

#include "reel/core/ops/nn/resampling.h"
#include "reel/training/nn/module.h"

namespace reel::nn {

// `interpolate`, as a module: `nn::Upsample({.scale_factor = 2})`.
class Upsample : public Cloneable<Upsample> {
 public:
  explicit Upsample(InterpolateOptions options) : options_(std::move(options)) {}

  Tensor operator()(const Tensor& x) const {
    const LayerScope scope(*this);
    return interpolate(x, options_);
  }

 private:
  InterpolateOptions options_;
};

}  // namespace reel::nn
