#include "reel/core/ops/statistics/special.h"

#include <numbers>

#include "reel/core/ops/composite.h"

namespace reel {
namespace internal {

REEL_EARLY const Op kErfc(float_function("erfc"));
REEL_EARLY const Op kErfinv(float_function("erfinv"));
REEL_EARLY const Op kLgamma(float_function("lgamma"));
REEL_EARLY const Op kDigamma(float_function("digamma"));

// A negative number is reflected. Ten steps of the recurrence then lead to where the asymptotic
// series, whose coefficients are Bernoulli's numbers, has all the digits of an f64.
Tensor trigamma(const Tensor& x) {
  constexpr int kSteps = 10;
  const Tensor start = where(x < 0, 1 - x, x);
  const Tensor step = 1 / (start + kSteps);
  Tensor total = filled("digamma", {}, 7.0 / 6, x);
  for (const double bernoulli : {-691.0 / 2730, 5.0 / 66, -1.0 / 30, 1.0 / 42, -1.0 / 30, 1.0 / 6})
    total = bernoulli + total * square(step);
  total = step * (1 + step * (0.5 + step * total));
  for (int k = kSteps; k-- > 0;) total += square(1 / (start + k));
  return where(x < 0, square(std::numbers::pi / sin(std::numbers::pi * (x - round(x)))) - total,
               total);
}

}  // namespace internal

using namespace internal;

Tensor lgamma(const Tensor& x) { return apply(kLgamma, {x}); }
Tensor digamma(const Tensor& x) { return apply(kDigamma, {x}); }
Tensor erfc(const Tensor& x) { return apply(kErfc, {x}); }
Tensor erfinv(const Tensor& x) { return apply(kErfinv, {x}); }

Tensor xlogy(const TensorOrScalar& x, const TensorOrScalar& y) {
  return of_pair("xlogy", Domain::kFloats, x, y, [](const Tensor& factor, const Tensor& t) {
    return where(isnan(t), t, chain(factor, log(t)));
  });
}

Tensor logit(const Tensor& p, std::optional<double> margin) {
  if (margin && !(*margin >= 0 && *margin <= 0.5))
    fail(ErrorKind::kInvalidArgument, "logit: the margin is ", *margin, ", expected 0 to 0.5");
  return of_floats("logit", p, [&](const Tensor& given) {
    const Tensor t = margin ? clip(given, *margin, 1 - *margin) : given;
    // Near a half the odds are near 1, and their logarithm would lose its digits.
    return where(abs(t - 0.5) > 0.25, log(t) - log1p(-t), log1p((2 * t - 1) / (1 - t)));
  });
}

}  // namespace reel
