#include "reel/core/ops/trigonometry.h"

#include <numbers>

#include "reel/core/ops/composite.h"

namespace reel {
namespace internal {
namespace {

// sqrt(1 - x^2), which keeps its digits near 1.
Tensor other_side(const Tensor& x) { return sqrt(1 - x) * sqrt(1 + x); }

// exp(x) / 2, which stays finite for as long as that does.
Tensor half_exp(const Tensor& x) {
  const Tensor root = exp(0.5 * x);
  return 0.5 * root * root;
}

// Past this the inverse hyperbolic sine and cosine are log(2x), and their formulas may overflow.
constexpr double kFar = 1e9;

// An odd function, from its formula for x >= 0. Unlike `abs`, a selection has slope 1 at 0.
Tensor odd(const Tensor& x, Tensor (*formula)(const Tensor&)) {
  const Tensor side = where(x < 0, constant("", -1, x.dtype(), x.device()), 1);
  return side * formula(side * x);
}

}  // namespace

REEL_EARLY const Op kSin(float_function("sin"));
REEL_EARLY const Op kCos(float_function("cos"));
REEL_EARLY const Op kTanh(float_function("tanh"));
REEL_EARLY const Op kAtan2(elementwise("atan2", 2, Domain::kFloats));
REEL_EARLY const Op kHypot(elementwise("hypot", 2, Domain::kFloats));

}  // namespace internal

using namespace internal;

Tensor sin(const Tensor& x) { return apply(kSin, {x}); }
Tensor cos(const Tensor& x) { return apply(kCos, {x}); }
Tensor tanh(const Tensor& x) { return apply(kTanh, {x}); }

Tensor atan2(const TensorOrScalar& y, const TensorOrScalar& x) {
  return apply_binary(kAtan2, y, x);
}
Tensor hypot(const TensorOrScalar& x, const TensorOrScalar& y) {
  return apply_binary(kHypot, x, y);
}

Tensor tan(const Tensor& x) {
  return of_floats("tan", x, [](const Tensor& t) { return sin(t) / cos(t); });
}

Tensor asin(const Tensor& x) {
  return of_floats("asin", x, [](const Tensor& t) { return atan2(t, other_side(t)); });
}

Tensor acos(const Tensor& x) {
  return of_floats("acos", x, [](const Tensor& t) { return atan2(other_side(t), t); });
}

Tensor atan(const Tensor& x) {
  return of_floats("atan", x, [](const Tensor& t) { return atan2(t, 1); });
}

Tensor sinh(const Tensor& x) {
  return of_floats("sinh", x, [](const Tensor& t) {
    return where(abs(t) < 1, 0.5 * (expm1(t) - expm1(-t)), half_exp(t) - half_exp(-t));
  });
}

Tensor cosh(const Tensor& x) {
  return of_floats("cosh", x, [](const Tensor& t) { return half_exp(t) + half_exp(-t); });
}

Tensor asinh(const Tensor& x) {
  return of_floats("asinh", x, [](const Tensor& t) {
    return odd(t, [](const Tensor& a) {
      return where(a < kFar, log1p(a + square(a) / (1 + sqrt(1 + square(a)))),
                   log(a) + std::numbers::ln2);
    });
  });
}

Tensor acosh(const Tensor& x) {
  return of_floats("acosh", x, [](const Tensor& t) {
    return where(t < kFar, log1p(t - 1 + sqrt(t - 1) * sqrt(t + 1)), log(t) + std::numbers::ln2);
  });
}

Tensor atanh(const Tensor& x) {
  return of_floats("atanh", x, [](const Tensor& t) { return 0.5 * (log1p(t) - log1p(-t)); });
}

}  // namespace reel
