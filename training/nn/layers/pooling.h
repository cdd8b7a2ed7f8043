#pragma once

#include "reel/core/ops/nn/pooling.h"
#include "reel/training/nn/module.h"

namespace reel::internal {

// `max_pool1d`, `avg_pool2d` and so on, as modules.
template <int kRank, typename Options>
class Pooling : public nn::Cloneable<Pooling<kRank, Options>> {
 public:
  explicit Pooling(const Axes& kernel, const Options& options = {});

  Tensor operator()(const Tensor& x) const;

 private:
  Axes kernel_;
  Options options_;
};

}  // namespace reel::internal

namespace reel::nn {

// Layers made with `(kernel, options)`.
using MaxPool1d = internal::Pooling<1, MaxPoolOptions>;
using MaxPool2d = internal::Pooling<2, MaxPoolOptions>;
using AvgPool1d = internal::Pooling<1, AvgPoolOptions>;
using AvgPool2d = internal::Pooling<2, AvgPoolOptions>;

// Averages an image of any size down to `size`: one number for both axes, or one for each.
class AdaptiveAvgPool2d : public Cloneable<AdaptiveAvgPool2d> {
 public:
  explicit AdaptiveAvgPool2d(const Axes& size);

  Tensor operator()(const Tensor& x) const;

 private:
  Shape size_;
};

}  // namespace reel::nn
