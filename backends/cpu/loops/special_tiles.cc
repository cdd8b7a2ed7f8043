// Tile functions for the special functions. Each is computed in f64, and rounded once.

#include <cmath>
#include <limits>
#include <numbers>

#include "reel/backends/cpu/loops/plain_map.h"
#include "reel/core/ir/primitives.h"

namespace reel::internal::cpu {
namespace {

// Unlike std::lgamma, it writes no global sign.
double log_gamma(double x) {
  int sign = 0;
  return lgamma_r(x, &sign);
}

// A negative number is reflected, and the recurrence then leads to where the asymptotic series
// holds.
double digamma_of(double x) {
  if (x == 0) return -1 / x;
  if (x < 0) {
    const double fraction = x - std::round(x);
    if (fraction == 0) return std::numeric_limits<double>::quiet_NaN();
    return digamma_of(1 - x) - std::numbers::pi / std::tan(std::numbers::pi * fraction);
  }
  double total = 0;
  for (int step = 0; step < 10 && x < 10; ++step) total -= 1 / x++;
  double series = 0;
  for (const double term :
       {1.0 / 12, -691.0 / 32760, 1.0 / 132, -1.0 / 240, 1.0 / 252, -1.0 / 120, 1.0 / 12})
    series = (series + term) * (1 / (x * x));
  return total + (std::log(x) - 0.5 / x - series);
}

// Winitzki's estimate, and then Halley's method, each of whose steps triples the digits.
double inverse_erf(double y, double epsilon) {
  const double size = std::abs(y);
  if (!(size < 1)) return y * (size == 1 ? INFINITY : NAN);
  double x = size * (0.5 / std::numbers::inv_sqrtpi);
  if (size > 0.05) {
    const double logarithm = std::log((1 - size) * (1 + size));
    const double middle = 2 / (std::numbers::pi * 0.147) + logarithm / 2;
    x = std::sqrt(std::sqrt(middle * middle - logarithm / 0.147) - middle);
  }
  for (int turn = 0; turn < 4; ++turn) {
    const double excess = size < 0.5 ? std::erf(x) - size : (1 - size) - std::erfc(x);
    const double step = excess * (0.5 / std::numbers::inv_sqrtpi) * std::exp(x * x);
    x -= step / (1 + x * step);
    if (std::abs(step * step * step) * (1 + x * x) <= epsilon * x) break;
  }
  return std::copysign(x, y);
}

template <typename T>
void add_special(const PlainRegistrar<T>& r) {
  constexpr double kTime = 25;
  r.add(kLgamma, [](T x) { return static_cast<T>(log_gamma(x)); }, kTime);
  r.add(kDigamma, [](T x) { return static_cast<T>(digamma_of(x)); }, kTime);
  r.add(kErfc, [](T x) { return static_cast<T>(std::erfc(double{x})); }, kTime);
  r.add(
      kErfinv,
      [](T x) { return static_cast<T>(inverse_erf(x, std::numeric_limits<T>::epsilon())); },
      2 * kTime);
}

}  // namespace

void add_special_tiles(TileTable& table) {
  add_special(PlainRegistrar<float>(table));
  add_special(PlainRegistrar<double>(table));
}

}  // namespace reel::internal::cpu
