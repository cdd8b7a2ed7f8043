#include "reel/core/ops/arithmetic.h"

#include <cmath>

#include "reel/core/ops/composite.h"

namespace reel {
namespace internal {

REEL_EARLY const Op kAdd(elementwise("add", 2, Domain::kAny, Linearity::kJoint));
REEL_EARLY const Op kSubtract(elementwise("subtract", 2, Domain::kNumbers, Linearity::kJoint));
REEL_EARLY const Op kMultiply(elementwise("multiply", 2, Domain::kAny, Linearity::kEach));
REEL_EARLY const Op kDivide(elementwise("divide", 2, Domain::kNumbers));
REEL_EARLY const Op kRemainder(elementwise("remainder", 2, Domain::kNumbers));
REEL_EARLY const Op kPow(elementwise("pow", 2, Domain::kNumbers));
REEL_EARLY const Op kMaximum(elementwise("maximum", 2, Domain::kAny));
REEL_EARLY const Op kMinimum(elementwise("minimum", 2, Domain::kAny));
REEL_EARLY const Op kNegative(elementwise("negative", 1, Domain::kNumbers, Linearity::kJoint));
REEL_EARLY const Op kAbs(elementwise("abs", 1, Domain::kNumbers));
REEL_EARLY const Op kSign(elementwise("sign", 1, Domain::kNumbers));
REEL_EARLY const Op kChain(elementwise("chain", 2, Domain::kFloats));

Tensor chain(const Tensor& incoming, const TensorOrScalar& partial) {
  return apply_binary(kChain, incoming, partial);
}

}  // namespace internal

using namespace internal;

Tensor operator+(const TensorOrScalar& a, const TensorOrScalar& b) {
  return apply_binary(kAdd, a, b);
}
Tensor operator-(const TensorOrScalar& a, const TensorOrScalar& b) {
  return apply_binary(kSubtract, a, b);
}
Tensor operator*(const TensorOrScalar& a, const TensorOrScalar& b) {
  return apply_binary(kMultiply, a, b);
}
Tensor operator/(const TensorOrScalar& a, const TensorOrScalar& b) {
  return apply_binary(kDivide, a, b);
}
Tensor operator%(const TensorOrScalar& a, const TensorOrScalar& b) {
  return apply_binary(kRemainder, a, b);
}
Tensor operator-(const Tensor& x) { return apply(kNegative, {x}); }

Tensor pow(const TensorOrScalar& base, const TensorOrScalar& exponent) {
  if (exponent.is_scalar() && exponent.scalar().dtype() != DType::kComplex64 && !base.is_scalar()) {
    const Tensor& x = base.tensor();
    const double n = exponent.scalar().real();
    if (n == 2 && is_inexact(x.dtype())) return x * x;
    // As in NumPy. Products are exact where a logarithm is not, and have derivatives at 0.
    if (is_complex(x.dtype()) && n >= 1 && n < 100 && n == std::floor(n)) {
      if (n == 1) return x;
      return std::fmod(n, 2) == 0 ? square(pow(x, n / 2)) : x * pow(x, n - 1);
    }
  }
  return apply_binary(kPow, base, exponent);
}
Tensor square(const Tensor& x) { return x * x; }
Tensor reciprocal(const Tensor& x) { return 1 / x; }
Tensor abs(const Tensor& x) {
  return is_complex(x.dtype()) ? hypot(real(x), imag(x)) : apply(kAbs, {x});
}
Tensor sign(const Tensor& x) { return apply(kSign, {x}); }

Tensor maximum(const TensorOrScalar& a, const TensorOrScalar& b) {
  return apply_binary(kMaximum, a, b);
}
Tensor minimum(const TensorOrScalar& a, const TensorOrScalar& b) {
  return apply_binary(kMinimum, a, b);
}

}  // namespace reel
