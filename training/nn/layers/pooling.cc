#include "reel/training/nn/layers/pooling.h"

#include <string>
#include <type_traits>
#include <vector>

#include "reel/core/ops.h"
#include "reel/core/ops/composite.h"
#include "reel/core/ops/nn/windows.h"

namespace reel::internal {
namespace {

template <typename Options>
constexpr bool kIsMax = std::is_same_v<Options, MaxPoolOptions>;

// The means of `count` spans of an axis, which overlap where they do not divide it evenly.
Tensor span_means(const Tensor& x, std::int64_t axis, std::int64_t count) {
  const std::int64_t extent = x.size(axis);
  std::vector<Tensor> means;
  means.reserve(count);
  for (std::int64_t i = 0; i < count; ++i)
    means.push_back(
        mean(slice(x, axis, i * extent / count, divide_up((i + 1) * extent, count)), axis));
  return stack(means, axis);
}

}  // namespace

template <int kRank, typename Options>
Pooling<kRank, Options>::Pooling(const Axes& kernel, const Options& options)
    : kernel_(kernel), options_(options) {
  const std::string name = to_text(kIsMax<Options> ? "MaxPool" : "AvgPool", kRank, 'd');
  this->describe(to_text(name, '(', per_axis(name, "kernel size", kernel, kRank, 1), ')'));
}

template <int kRank, typename Options>
Tensor Pooling<kRank, Options>::operator()(const Tensor& x) const {
  const nn::LayerScope scope(*this);
  if constexpr (kIsMax<Options>) {
    return (kRank == 1 ? max_pool1d : max_pool2d)(x, kernel_, options_);
  } else {
    return (kRank == 1 ? avg_pool1d : avg_pool2d)(x, kernel_, options_);
  }
}

template class Pooling<1, MaxPoolOptions>;
template class Pooling<2, MaxPoolOptions>;
template class Pooling<1, AvgPoolOptions>;
template class Pooling<2, AvgPoolOptions>;

}  // namespace reel::internal

namespace reel::nn {

using namespace internal;

AdaptiveAvgPool2d::AdaptiveAvgPool2d(const Axes& size)
    : size_(per_axis("AdaptiveAvgPool2d", "size", size, 2, 1)) {
  describe(to_text("AdaptiveAvgPool2d(", size_, ')'));
}

Tensor AdaptiveAvgPool2d::operator()(const Tensor& x) const {
  const LayerScope scope(*this);
  check_image("AdaptiveAvgPool2d", x, 2);
  return of_floats("AdaptiveAvgPool2d", x, [&](const Tensor& t) {
    return span_means(span_means(t, -1, size_[1]), -2, size_[0]);
  });
}

}  // namespace reel::nn
