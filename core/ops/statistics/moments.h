#pragma once

#include <cstdint>

#include "reel/core/tensor/tensor.h"

// Sums of squares that neither overflow, underflow nor cancel where their root can be represented.
// These take f32, f64 and complex tensors, and their results keep the reduced axes.
namespace reel::internal {

// Numbers whose total size lies from the reciprocal of this up to it can be squared as they are.
inline constexpr double kLargestOrdinarySize = 0x1p30;

// The most that `safe_scale` scales by, either way. It and its reciprocal are normal numbers.
constexpr double widest_scale(DType dtype) { return dtype == DType::kF64 ? 0x1p900 : 0x1p100; }

// The sum of the magnitudes along `axes`, without history.
Tensor total_size(const Tensor& x, const Axes& axes);

// A factor that brings a total size near 1, even one that has overflowed. It is exactly 1 for
// ordinary sizes, whose results therefore have the bits of the plain formula.
Tensor safe_scale(const Tensor& size);

// `x` over the root of its mean square along `axes` plus `epsilon`.
Tensor over_root_mean_square(const Tensor& x, const Axes& axes, double epsilon);

// The mean and the spread of `x` along `axes`. They are taken of its distances from a pivot
// near the mean, so a large mean cancels exactly, and equal elements have a variance of exactly 0.
// The pivot has no history, so the gradient needs only one pass of sums.
class Moments {
 public:
  // `epsilon` is what the last two members add to the variance.
  Moments(const Tensor& x, const Axes& axes, double epsilon = 0);

  Tensor mean() const;

  // The divisor is the number of elements less `ddof`.
  Tensor variance(std::int64_t ddof = 0) const;
  Tensor deviation(std::int64_t ddof = 0) const;

  Tensor inverse_deviation() const;
  Tensor standardized() const;
  // `standardized() * weight + bias`, for a weight and a bias that are the same along the axes.
  Tensor rescaled(const Tensor& weight, const Tensor& bias) const;

 private:
  Tensor scaled_variance(std::int64_t ddof) const;

  Tensor count_;
  Tensor scale_;
  Tensor half_pivot_;
  Tensor distances_;  // From the pivot, times `scale_`.
  Tensor offset_;     // The mean of those.
  Tensor squares_;    // The sum of the squares of their distances from that.
  double epsilon_;
};

// The same values. The selection keeps an infinite slope at 0 out of the gradient.
Tensor flat_at_zero(const Tensor& x);

}  // namespace reel::internal
