#include "reel/core/ops/math.h"

#include <cmath>

#include "reel/core/ops/composite.h"

namespace reel {
namespace internal {
namespace {

// A whole power of the base is taken out first, so that an exact power gives an exact result.
Tensor log_to_base(double base, const Tensor& x) {
  const double scale = 1 / std::log(base);
  const Tensor nearest = stop_gradient(round(log(x) * scale));
  const Tensor power = pow(base, nearest);
  const Tensor whole = where((power > 0) & (power < kInfinity), nearest, 0);
  return whole + log(x / pow(base, whole)) * scale;
}

}  // namespace

REEL_EARLY const Op kExp(float_function("exp"));
REEL_EARLY const Op kExpm1(float_function("expm1"));
REEL_EARLY const Op kLog(float_function("log"));
REEL_EARLY const Op kLog1p(float_function("log1p"));
REEL_EARLY const Op kSqrt(float_function("sqrt"));
REEL_EARLY const Op kErf(float_function("erf"));

}  // namespace internal

using namespace internal;

Tensor exp(const Tensor& x) { return apply(kExp, {x}); }
Tensor expm1(const Tensor& x) { return apply(kExpm1, {x}); }
Tensor log(const Tensor& x) { return apply(kLog, {x}); }
Tensor log1p(const Tensor& x) { return apply(kLog1p, {x}); }
Tensor sqrt(const Tensor& x) { return apply(kSqrt, {x}); }
Tensor erf(const Tensor& x) { return apply(kErf, {x}); }

Tensor rsqrt(const Tensor& x) {
  return of_inexact("rsqrt", x, [](const Tensor& t) { return 1 / sqrt(t); });
}

Tensor exp2(const Tensor& x) {
  return of_floats("exp2", x, [](const Tensor& t) { return pow(2, t); });
}

Tensor log2(const Tensor& x) {
  return of_floats("log2", x, [](const Tensor& t) { return log_to_base(2, t); });
}

Tensor log10(const Tensor& x) {
  return of_floats("log10", x, [](const Tensor& t) { return log_to_base(10, t); });
}

Tensor logaddexp(const TensorOrScalar& a, const TensorOrScalar& b) {
  return of_pair("logaddexp", Domain::kFloats, a, b, [](const Tensor& x, const Tensor& y) {
    // Selections, not `maximum` and `abs`, whose kinks would spoil second derivatives at a tie.
    const Tensor larger = where(x > y, x, y);
    const Tensor gap = where(x > y, y - x, x - y);
    return where((x == y) & isinf(x), stop_gradient(x), larger + log1p(exp(gap)));
  });
}

}  // namespace reel
