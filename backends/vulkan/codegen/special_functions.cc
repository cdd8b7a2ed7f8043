// GLSL for the gamma function's kin, and for the error function's complement and inverse.

#include "reel/backends/vulkan/codegen/library.h"

namespace reel::internal::vulkan {
namespace {

constexpr LibraryEntry kSpecialEntries[] = {
    // What follows 1 / (12 x) in Stirling's series, for x of 10 or more.
    {"stirling_rest_T", R"(
T stirling_rest_T(T x) {
  T r = 1.0 / x, s = r * r;
  return -r * s * (1.0 / 360.0 - s * (1.0 / 1260.0 - s * (1.0 / 1680.0 - s * (1.0 / 1188.0 - s * (691.0 / 360360.0 - s / 156.0)))));
})"},
    // lgamma(2 + t), as the change from lgamma(10) less that of the factors in between. Each term
    // is
    // small where t is, so the zeros at 1 and 2 keep their digits.
    {"lgamma_from_two_T", R"(
T lgamma_from_two_T(T t) {
  if (t == 0.0) return t;
  T growth = 0.0;
  [[unroll]] for (int k = 2; k < 10; ++k) growth += t * (1.0 / T(k)) * (1.0 + growth);
  T rest = stirling_rest_T(10.0 + t) - stirling_rest_T(10.0) - t / (120.0 * (10.0 + t));
  return 9.5 * log1p_T(0.1 * t) + t * (log_T(10.0 + t) - 1.0) + rest - log1p_T(growth);
})"},
    {"lgamma_T", R"(
T lgamma_T(T x) {
  if (is_nan_T(x)) return x;
  if (is_inf_T(x) || (x <= 0.0 && floor(x) == x)) return infinity_T();
  T z = abs(x), logarithm = log_T(z), value;
  if (z >= 10.0) {
    value = (z - 0.5) * (logarithm - 1.0) + 0.4189385332046727 + 1.0 / (12.0 * z) + stirling_rest_T(z);
  } else {
    value = lgamma_from_two_T(z < 0.5 ? z : z < 1.5 ? z - 1.0 : z - 2.0);
    if (z < 1.5) value -= z < 0.5 ? logarithm + log1p_T(z) : logarithm;
  }
  if (x > 0.0) return value;
  precise T fraction = abs(z - nearest_T(z));
  return 1.1447298858494002 - logarithm - log_T(sin_T(3.141592653589793 * fraction)) - value;
})"},
    {"digamma_T", R"(
T digamma_T(T x) {
  if (x == 0.0) return is_negative_T(x) ? infinity_T() : -infinity_T();
  if (x < 0.0 && floor(x) == x) return nan_T();
  T total = 0.0;
  if (x < 0.0) {
    precise T angle = 3.141592653589793 * (x - nearest_T(x));
    total = -3.141592653589793 * divide_T(cos_T(angle), sin_T(angle));
    x = 1.0 - x;
  }
  for (int k = 0; k < 10 && x < 10.0; ++k, x += 1.0) total -= divide_T(1.0, x);
  T r = divide_T(1.0, x), s = r * r;
  return total + (log_T(x) - 0.5 * r - s * (1.0 / 12.0 - s * (1.0 / 120.0 - s * (1.0 / 252.0 - s * (1.0 / 240.0 - s * (1.0 / 132.0 - s * (691.0 / 32760.0 - s / 12.0)))))));
})"},

    // From 1 on it is a continued fraction. The square in the exponent is taken in two parts, the
    // first of which is exact.
    {"erfc_T", R"(
T erfc_T(T x) {
  T z = min(abs(x), 30.0);
  if (is_nan_T(x) || z < 1.0) return 1.0 - near_erf_T(x);
  T tail = 0.0;
  for (int k = IS_WIDE ? 100 : 24; k > 0; --k) tail = T(k) * (T(k) - 0.5) / (z * z + 2.0 * T(k) + 0.5 - tail);
  precise T coarse = floor(z * 64.0) * 0.015625;
  precise T fine = (coarse - z) * (coarse + z);
  T value = 0.5641895835477563 * z / (z * z + 0.5 - tail) * exp_T(fine) * exp_T(-coarse * coarse);
  return x < 0.0 ? 2.0 - value : value;
})"},
    // Winitzki's estimate, and then Halley's method.
    {"erfinv_T", R"(
T erfinv_T(T y) {
  T size = abs(y);
  if (!(size < 1.0)) return size == 1.0 ? y * infinity_T() : nan_T();
  precise T rest = 1.0 - size;
  T x = 0.886226925452758 * size;
  if (size > 0.05) {
    T logarithm = log_T(rest * (1.0 + size)), middle = 4.330746750799873 + 0.5 * logarithm;
    x = sqrt(sqrt(middle * middle - logarithm / 0.147) - middle);
  }
  for (int turn = 0; turn < (IS_WIDE ? 3 : 2); ++turn) {
    T newton = (x < 1.0 ? near_erf_T(x) - size : rest - erfc_T(x)) * 0.886226925452758 * exp_T(x * x);
    x -= newton / (1.0 + x * newton);
  }
  return is_negative_T(y) ? -x : x;
})"},
};

}  // namespace

std::span<const LibraryEntry> special_functions() { return kSpecialEntries; }

}  // namespace reel::internal::vulkan
