#include "reel/core/ops/rounding.h"

#include "reel/core/ops/composite.h"

namespace reel {
namespace internal {
namespace {

// Integers are whole already.
Tensor rounded(std::string_view name, const Tensor& x, Tensor (*formula)(const Tensor&)) {
  return is_inexact(x.dtype()) ? of_floats(name, x, formula) : x;
}

}  // namespace

REEL_EARLY const Op kFloor(float_function("floor"));
REEL_EARLY const Op kRound(float_function("round"));

}  // namespace internal

using namespace internal;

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
  // A comparison with a NaN bound fails, and so selects it.
  const Tensor raised =
      of_pair("clip", Domain::kNumbers, x, low, [](const Tensor& t, const Tensor& bound) {
        return where((t >= bound) | isnan(t), t, bound);
      });
  return of_pair("clip", Domain::kNumbers, raised, high, [](const Tensor& t, const Tensor& bound) {
    return where((t <= bound) | isnan(t), t, bound);
  });
}

}  // namespace reel
