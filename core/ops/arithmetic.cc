#include "reel/core/ops/arithmetic.h"

#include <cmath>

#include "reel/core/ops/basic.h"
#include "reel/core/ops/composite.h"

namespace reel {
namespace internal {
namespace {

// Integers are whole already.
Tensor rounded(std::string_view name, const Tensor& x, Tensor (*formula)(const Tensor&)) {
  return is_inexact(x.dtype()) ? of_floats(name, x, formula) : x;
}

}  // namespace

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
REEL_EARLY const Op kFloor(float_function("floor"));
REEL_EARLY const Op kRound(float_function("round"));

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

Tensor floor(const Tensor& x) {
  return rounded("floor", x, [](const Tensor& t) { return apply(kFloor, {t}); });
}

Tensor round(const Tensor& x) {
  return rounded("round", x, [](const Tensor& t) { return apply(kRound, {t}); });
}

Tensor ceil(const Tensor& x) {
  return rounded("ceil", x, [](const Tensor& t) { return -floor(-t); });
}

Tensor trunc(const Tensor& x) {
  return rounded("trunc", x, [](const Tensor& t) { return where(t < 0, ceil(t), floor(t)); });
}

Tensor floor_divide(const TensorOrScalar& a, const TensorOrScalar& b) {
  return of_pair("floor_divide", Domain::kNumbers, a, b, [](const Tensor& x, const Tensor& y) {
    const Tensor rest = x % y;
    if (is_integer(x.dtype())) return x / y - cast((rest != 0) & ((x < 0) != (y < 0)), x.dtype());
    // The quotient itself may round up to a whole number, as 1 / 0.1 does.
    const Tensor by_infinity = where(isinf(rest), constant("", -1, x.dtype(), x.device()), 0);
    return round(where(y == 0, x / y, where(isinf(y) & isfinite(x), by_infinity, (x - rest) / y)));
  });
}

Tensor clip(const Tensor& x, const TensorOrScalar& low, const TensorOrScalar& high) {
  return clip(clip(x, low, {}), {}, high);
}

// A comparison with a NaN bound fails, and so selects it.
Tensor clip(const Tensor& x, const TensorOrScalar& low, NoBound /*high*/) {
  return of_pair("clip", Domain::kNumbers, x, low, [](const Tensor& t, const Tensor& bound) {
    return where((t >= bound) | isnan(t), t, bound);
  });
}

Tensor clip(const Tensor& x, NoBound /*low*/, const TensorOrScalar& high) {
  return of_pair("clip", Domain::kNumbers, x, high, [](const Tensor& t, const Tensor& bound) {
    return where((t <= bound) | isnan(t), t, bound);
  });
}

Tensor lerp(const Tensor& start, const Tensor& end, const TensorOrScalar& weight) {
  const DType wide = wide_dtype(dtype_of_pair("lerp", start, weight));
  return of_pair("lerp", Domain::kFloats, start, end, [&](const Tensor& a, const Tensor& b) {
    const Tensor t = widened(as_tensor("lerp", weight, wide, a));
    const Tensor distance = b - a;
    check_broadcast("lerp", distance, t);
    return where(abs(t) < 0.5, a + t * distance, b - (1 - t) * distance);
  });
}

Tensor nan_to_num(const Tensor& x, const NanToNumOptions& options) {
  if (is_complex(x.dtype()))
    return make_complex(nan_to_num(real(x), options), nan_to_num(imag(x), options));
  if (!is_floating(x.dtype())) return x;
  const double largest = largest_finite(x.dtype());
  return where(isnan(x), options.nan,
               where(x == kInfinity, options.posinf.value_or(largest),
                     where(x == -kInfinity, options.neginf.value_or(-largest), x)));
}

}  // namespace reel
