// Tile functions as plain loops: integers, bool, and what is left to the C library.

#include <algorithm>
#include <cmath>
#include <numbers>

#include "reel/backends/cpu/loops/plain_map.h"
#include "reel/backends/cpu/wrapping.h"
#include "reel/core/ir/primitives.h"

namespace reel::internal::cpu {
namespace {

constexpr double kLibraryCall = 10;

template <std::integral T>
void add_integral(const PlainRegistrar<T>& r) {
  r.add_with_folds(kAdd, [](T a, T b) { return wrapping_add(a, b); });
  r.add_with_folds(kMaximum, [](T a, T b) { return std::max(a, b); });
  r.add_with_folds(kMinimum, [](T a, T b) { return std::min(a, b); });
  r.add_with_folds(kMultiply, [](T a, T b) { return wrapping_multiply(a, b); });
  r.add(kBitwiseAnd, [](T a, T b) { return static_cast<T>(a & b); });
  r.add(kEqual, [](T a, T b) { return a == b; });
  r.add(kNotEqual, [](T a, T b) { return a != b; });
  r.add(kLess, [](T a, T b) { return a < b; });
  r.add(kLessEqual, [](T a, T b) { return a <= b; });
  r.add(kWhere, [](bool condition, T a, T b) { return condition ? a : b; });
}

// By squaring. A negative exponent divides, which leaves 0 unless the base is 1 or -1.
template <std::integral T>
T integer_power(T base, T exponent) {
  if (std::cmp_less(exponent, 0) && base != 1 && std::cmp_not_equal(base, -1)) return 0;
  T power = 1;
  for (; exponent != 0; exponent /= 2, base = wrapping_multiply(base, base)) {
    if (exponent % 2 != 0) power = wrapping_multiply(power, base);
  }
  return power;
}

template <std::integral T>
void add_integer(const PlainRegistrar<T>& r) {
  add_integral(r);
  r.add(kSubtract, [](T a, T b) { return wrapping_subtract(a, b); });
  r.add(kNegative, [](T x) { return wrapping_subtract(T{0}, x); });
  r.add(kAbs, [](T x) { return std::cmp_less(x, 0) ? wrapping_subtract(T{0}, x) : x; });
  r.add(kSign, [](T x) { return static_cast<T>(std::cmp_less(x, 0) ? -1 : x != 0); });
  r.add(kRelu, [](T x) { return std::max(x, T{0}); });
  r.add(kPow, [](T a, T b) { return integer_power(a, b); }, kLibraryCall);
  // The lowest value over -1 would trap.
  r.add(kDivide, [](T a, T b) -> T {
    if (std::cmp_equal(b, -1)) return wrapping_subtract(T{0}, a);
    return b == 0 ? 0 : a / b;
  });
  r.add(kRemainder, [](T a, T b) -> T { return b == 0 || std::cmp_equal(b, -1) ? 0 : a % b; });
}

template <std::floating_point T>
void add_float(const PlainRegistrar<T>& r) {
  r.add(
      kRemainder,
      [](T a, T b) {
        const T truncated = std::fmod(a, b);
        if (truncated == 0) return std::copysign(T{0}, b);
        return (truncated < 0) == (b < 0) ? truncated : truncated + b;
      },
      kLibraryCall);
  r.add(kPow, [](T a, T b) { return std::pow(a, b); }, kLibraryCall);
  r.add(kAtan2, [](T y, T x) { return std::atan2(y, x); }, kLibraryCall);
  r.add(kHypot, [](T x, T y) { return std::hypot(x, y); }, kLibraryCall);
}

double normal_cdf(double x) { return 0.5 * std::erfc(-x / std::numbers::sqrt2); }

// Past this the normal density is zero, and infinity times it would be NaN.
double within_tails(double x) { return std::clamp(x, -40.0, 40.0); }

void add_double_functions(const PlainRegistrar<double>& r) {
  r.add(kExp, [](double x) { return std::exp(x); }, kLibraryCall);
  r.add(kLog, [](double x) { return std::log(x); }, kLibraryCall);
  r.add(kExpm1, [](double x) { return std::expm1(x); }, kLibraryCall);
  r.add(kLog1p, [](double x) { return std::log1p(x); }, kLibraryCall);
  r.add(kSin, [](double x) { return std::sin(x); }, kLibraryCall);
  r.add(kCos, [](double x) { return std::cos(x); }, kLibraryCall);
  r.add(kTanh, [](double x) { return std::tanh(x); }, kLibraryCall);
  r.add(kErf, [](double x) { return std::erf(x); }, kLibraryCall);
  r.add(kSigmoid, [](double x) { return 1 / (1 + std::exp(-x)); }, kLibraryCall);
  r.add(
      kGelu, [](double x) { return (x < 0 ? within_tails(x) : x) * normal_cdf(x); }, kLibraryCall);
  r.add(
      kGeluSlope,
      [](double x) {
        constexpr double kPeak = std::numbers::inv_sqrtpi / std::numbers::sqrt2;
        return normal_cdf(x) + within_tails(x) * kPeak * std::exp(-0.5 * x * x);
      },
      2 * kLibraryCall);
  r.add(kSilu, [](double x) { return std::max(x, -1000.0) / (1 + std::exp(-x)); }, kLibraryCall);
  r.add(
      kSiluSlope,
      [](double x) {
        const double gate = 1 / (1 + std::exp(-x));
        return gate * (1 + std::clamp(x, -1000.0, 1000.0) * (1 - gate));
      },
      kLibraryCall);
}

}  // namespace

void add_scalar_tiles(TileTable& table) {
  add_integral(PlainRegistrar<bool>(table));
  add_integer(PlainRegistrar<std::uint8_t>(table));
  add_integer(PlainRegistrar<std::int8_t>(table));
  add_integer(PlainRegistrar<std::uint32_t>(table));
  add_integer(PlainRegistrar<std::int32_t>(table));
  add_integer(PlainRegistrar<std::int64_t>(table));
  add_float(PlainRegistrar<float>(table));
  add_float(PlainRegistrar<double>(table));
  add_double_functions(PlainRegistrar<double>(table));
}

}  // namespace reel::internal::cpu
