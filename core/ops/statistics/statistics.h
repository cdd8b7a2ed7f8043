#pragma once

#include "reel/core/base/arguments.h"
#include "reel/core/tensor/tensor.h"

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
Tensor var(const Tensor& x, const VarianceOptions& options);
Tensor var(const Tensor& x, const Axes& axes, const VarianceOptions& options);

// The square root of `var`. Where it is 0, so is its gradient.
Tensor stddev(const Tensor& x);
Tensor stddev(const Tensor& x, const VarianceOptions& options);
Tensor stddev(const Tensor& x, const Axes& axes, const VarianceOptions& options);

// Of the elements as one vector, however many axes they span. Where it is 0, so is its gradient.
Tensor norm(const Tensor& x);
Tensor norm(const Tensor& x, const NormOptions& options);
Tensor norm(const Tensor& x, const Axes& axes, const NormOptions& options);

// log(sum(exp(x))), without overflow.
Tensor logsumexp(const Tensor& x);
Tensor logsumexp(const Tensor& x, const Axes& axes, internal::Bool keepdims = false);

// The same three with no option but `keepdims`. GCC 12 can make an Axes of `{.ddof = 1}`, and as
// templates these lose that tie. The overloads for a list keep `{0}` from being options.
template <typename = void>
Tensor var(const Tensor& x, const Axes& axes, internal::Bool keepdims = false) {
  return var(x, axes, VarianceOptions{.keepdims = keepdims});
}
inline Tensor var(const Tensor& x, std::initializer_list<std::int64_t> axes) {
  return var(x, Axes(axes));
}

template <typename = void>
Tensor stddev(const Tensor& x, const Axes& axes, internal::Bool keepdims = false) {
  return stddev(x, axes, VarianceOptions{.keepdims = keepdims});
}
inline Tensor stddev(const Tensor& x, std::initializer_list<std::int64_t> axes) {
  return stddev(x, Axes(axes));
}

template <typename = void>
Tensor norm(const Tensor& x, const Axes& axes, internal::Bool keepdims = false) {
  return norm(x, axes, NormOptions{.keepdims = keepdims});
}
inline Tensor norm(const Tensor& x, std::initializer_list<std::int64_t> axes) {
  return norm(x, Axes(axes));
}

}  // namespace reel
