#pragma once

#include <optional>

#include "reel/core/ops/operand.h"
#include "reel/core/tensor/tensor.h"

// Elementwise special functions of real floating-point tensors.
namespace reel {

// The logarithm of the magnitude of the gamma function, and its derivative.
Tensor lgamma(const Tensor& x);
Tensor digamma(const Tensor& x);

// 1 - erf(x), which keeps its digits where it is small, and the inverse of `erf`.
Tensor erfc(const Tensor& x);
Tensor erfinv(const Tensor& x);

// x * log(y), which is 0 where x is 0, unless y is NaN.
Tensor xlogy(const TensorOrScalar& x, const TensorOrScalar& y);

// log(p / (1 - p)), the inverse of `sigmoid`. With a `margin`, p is first held that far from 0
// and 1.
Tensor logit(const Tensor& p, std::optional<double> margin = {});

namespace internal {

// The derivative of `digamma`, from ops that have derivatives of their own.
Tensor trigamma(const Tensor& x);

}  // namespace internal
}  // namespace reel
