#pragma once

#include "reel/core/arguments.h"
#include "reel/core/tensor.h"

// Reductions of floating-point tensors, over every axis or over `axes`. All but `logsumexp` take
// complex ones too.
namespace reel {

// For `var` and `stddev`.
struct VarianceOptions {
  // The divisor is the number of elements less this. PyTorch's default is 1.
  std::int64_t ddof = 0;
  bool keepdims = false;
};

// For `norm`.
struct NormOptions {
  // The p of (sum of |x|^p)^(1/p). It may be infinite, or 0 to count what is not zero.
  double order = 2;
  bool keepdims = false;
};

// The mean, and the mean squared distance from it.
Tensor mean(const Tensor& x);
Tensor mean(const Tensor& x, const Axes& axes, internal::Bool keepdims = false);

Tensor var(const Tensor& x);
Tensor var(const Tensor& x, const Axes& axes, internal::Bool keepdims = false);
Tensor var(const Tensor& x, const Axes& axes, const VarianceOptions& options);

// The square root of `var`. Where it is 0, so is its gradient.
Tensor stddev(const Tensor& x);
Tensor stddev(const Tensor& x, const Axes& axes, internal::Bool keepdims = false);
Tensor stddev(const Tensor& x, const Axes& axes, const VarianceOptions& options);

// Of the elements as one vector, however many axes they span. Where it is 0, so is its gradient.
Tensor norm(const Tensor& x);
Tensor norm(const Tensor& x, const Axes& axes, internal::Bool keepdims = false);
Tensor norm(const Tensor& x, const Axes& axes, const NormOptions& options);

// log(sum(exp(x))), without overflow.
Tensor logsumexp(const Tensor& x);
Tensor logsumexp(const Tensor& x, const Axes& axes, internal::Bool keepdims = false);

// Options over every axis. As templates they lose the tie for a list of axes such as `{0}`.
template <typename = void>
Tensor var(const Tensor& x, const VarianceOptions& options) {
  return var(x, internal::all_axes(x.shape().size()), options);
}
template <typename = void>
Tensor stddev(const Tensor& x, const VarianceOptions& options) {
  return stddev(x, internal::all_axes(x.shape().size()), options);
}
template <typename = void>
Tensor norm(const Tensor& x, const NormOptions& options) {
  return norm(x, internal::all_axes(x.shape().size()), options);
}

}  // namespace reel
