#pragma once

#include "reel/core/tensor/tensor.h"

// Determinants of the square matrices in the last two axes of a tensor.
namespace reel::linalg {

// Its first and second derivatives hold at a singular matrix too.
Tensor det(const Tensor& a);

// The determinant as a factor of magnitude 1, and the logarithm of its magnitude, which cannot
// overflow. For a singular matrix they are 0 and -inf.
struct Slogdet {
  Tensor sign;
  Tensor logabsdet;
};
Slogdet slogdet(const Tensor& a);

}  // namespace reel::linalg

namespace reel::internal {

// The derivative of the cofactors of `a` in a direction.
Tensor cofactors_slope(const Tensor& a, const Tensor& direction);

}  // namespace reel::internal
