#include "reel/core/ops/statistics/moments.h"

#include <cmath>

#include "reel/core/ops/composite.h"

namespace reel::internal {
namespace {

constexpr std::string_view kName = "moments";

Tensor first_along(Tensor x, const Axes& axes) {
  if (reduced_count(kName, x, axes) == 0) return sum(x, axes, /*keepdims=*/true);
  for (const std::int64_t axis : axes) x = slice(x, axis, 0, 1);
  return x;
}

// Where `epsilon` outweighs the squares, scaling them up would only make it overflow.
Tensor scale_beside(const Tensor& size, double epsilon) {
  return safe_scale(epsilon > 0 ? maximum(size, std::sqrt(epsilon)) : size);
}

Tensor inverse_root(const Tensor& scaled_power, const Tensor& scale, double epsilon) {
  return rsqrt(scaled_power + epsilon * scale * scale);
}

}  // namespace

Tensor flat_at_zero(const Tensor& x) { return where(x == 0, 0, x); }

Tensor total_size(const Tensor& x, const Axes& axes) {
  return sum(abs(stop_gradient(x)), axes, /*keepdims=*/true);
}

Tensor safe_scale(const Tensor& size) {
  const double widest = widest_scale(size.dtype());
  const Tensor is_extreme =
      (size > kLargestOrdinarySize) | ((size < 1 / kLargestOrdinarySize) & (size > 0));
  return where(is_extreme, 1 / minimum(maximum(size, 1 / widest), widest), 1);
}

Tensor over_root_mean_square(const Tensor& x, const Axes& axes, double epsilon) {
  const Tensor scale = scale_beside(total_size(x, axes), epsilon);
  const Tensor scaled = x * scale;
  const Tensor squares = sum(square(scaled), axes, /*keepdims=*/true);
  return scaled * inverse_root(squares / reduced_count(kName, x, axes), scale, epsilon);
}

// The count is a tensor, so that it may be a named dimension.
Moments::Moments(const Tensor& x, const Axes& axes, double epsilon)
    : count_(constant(kName, reduced_count(kName, x, axes), real_dtype(x.dtype()), x.device())),
      epsilon_(epsilon) {
  const auto total = [&](const Tensor& terms) { return sum(terms, axes, /*keepdims=*/true); };
  const Tensor count = cast(count_, x.dtype());
  // Halving is exact, and keeps the distance between the largest numbers finite.
  const Tensor halves = 0.5 * x;
  const Tensor half_first = 0.5 * first_along(stop_gradient(x), axes);
  const Tensor from_first = stop_gradient(halves) - half_first;
  scale_ = scale_beside(2 * total_size(from_first, axes), epsilon);
  half_pivot_ = half_first + total(from_first * (1 / count));
  // Two passes: the one-pass formula cancels to a negative variance when the mean is large.
  distances_ = (halves - half_pivot_) * cast(2 * scale_, x.dtype());
  offset_ = total(distances_) / count;
  squares_ = total(squared_magnitude(distances_)) - count_ * squared_magnitude(offset_);
}

Tensor Moments::mean() const { return 2 * (half_pivot_ + 0.5 * offset_ / scale_); }

Tensor Moments::scaled_variance(std::int64_t ddof) const {
  return squares_ / (ddof == 0 ? count_ : maximum(count_ - ddof, 0));
}

Tensor Moments::variance(std::int64_t ddof) const {
  return scaled_variance(ddof) / scale_ / scale_;
}

Tensor Moments::deviation(std::int64_t ddof) const {
  return sqrt(flat_at_zero(scaled_variance(ddof))) / scale_;
}

Tensor Moments::inverse_deviation() const {
  return inverse_root(scaled_variance(0), scale_, epsilon_) * scale_;
}

Tensor Moments::standardized() const {
  return (distances_ - offset_) * inverse_root(scaled_variance(0), scale_, epsilon_);
}

Tensor Moments::rescaled(const Tensor& weight, const Tensor& bias) const {
  const Tensor slope = inverse_root(scaled_variance(0), scale_, epsilon_) * weight;
  return distances_ * slope + (bias - offset_ * slope);
}

}  // namespace reel::internal
