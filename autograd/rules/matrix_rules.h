#pragma once

#include "reel/autograd/rules/derivative.h"
#include "reel/core/ops/linalg/product.h"
#include "reel/core/ops/linalg/stacks.h"

// What the derivative rules of linear algebra share. Stacks have equal leading axes, and a* is the
// conjugate transpose of a.
namespace reel::internal {

// a* b and a b*.
inline Tensor adjoint_times(const Tensor& a, const Tensor& b) {
  return product(conj(a), true, b, false);
}
inline Tensor times_adjoint(const Tensor& a, const Tensor& b) {
  return product(a, false, conj(b), true);
}

// The inverse of a*, which is NaN where `a` is singular.
Tensor adjoint_inverse(const Tensor& a);

// A rule whose products no mixed-precision scope may round, since the op's own were not rounded.
template <auto kRule>
Tensors in_full_precision(const Entry& entry, const Mask& wanted, std::span<const Tensor> d) {
  const PrecisionScope plain(DType::kF32);
  return kRule(entry, wanted, d);
}

}  // namespace reel::internal
