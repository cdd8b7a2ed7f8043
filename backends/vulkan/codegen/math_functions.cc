// GLSL for real functions. Vulkan's own are loose in f32, undefined at the edges, and absent in
// f64. So each is a reduction of its argument and a series, with as many terms as the dtype needs.

#include "reel/backends/vulkan/codegen/library.h"

namespace reel::internal::vulkan {
namespace {

constexpr LibraryEntry kMathEntries[] = {
    // The high word holds the sign and the exponent.
    {"words_f32", "uvec2 words_T(T x) { return uvec2(0u, floatBitsToUint(x)); }"},
    {"words_f64", "uvec2 words_T(T x) { return unpackDouble2x32(x); }"},
    {"from_high_f32", "T from_high_T(uint high) { return uintBitsToFloat(high); }"},
    {"from_high_f64", "T from_high_T(uint high) { return packDouble2x32(uvec2(0u, high)); }"},
    {"nan_T", "T nan_T() { return from_high_T(0x7FFC0000u); }"},
    {"infinity_T", "T infinity_T() { return two_to_T(IS_WIDE ? 1024 : 128); }"},
    {"two_to_T",
     "T two_to_T(int k) { return from_high_T(uint(IS_WIDE ? k + 1023 << 20 : k + 127 << 23)); }"},
    {"is_negative_T", "bool is_negative_T(T x) { return int(words_T(x).y) < 0; }"},
    // By their bits, since a driver may take the built-in tests never to hold.
    {"is_inf_T",
     "bool is_inf_T(T x) { return (words_T(x).y & 0x7FFFFFFFu) == (IS_WIDE ? 0x7FF00000u : "
     "0x7F800000u) && words_T(x).x == 0u; }"},
    {"is_nan_T",
     "bool is_nan_T(T x) { return (words_T(x).y & 0x7FFFFFFFu | min(words_T(x).x, 1u)) > (IS_WIDE "
     "? 0x7FF00000u : 0x7F800000u); }"},
    {"is_odd_T", "bool is_odd_T(T whole) { return floor(0.5 * whole) != 0.5 * whole; }"},
    {"is_tiny_T", "bool is_tiny_T(T x) { return abs(x) < two_to_T(IS_WIDE ? -1022 : -126); }"},
    {"exponent_T", R"(
int exponent_T(T x) {
  int high = int(words_T(x).y & 0x7FFFFFFFu);
  return IS_WIDE ? (high >> 20) - 1023 : (high >> 23) - 127;
})"},
    // x times 2 to the k, which may overflow or vanish.
    {"scaled_T", R"(
T scaled_T(T x, int k) {
  k = clamp(k, IS_WIDE ? -2044 : -252, IS_WIDE ? 2046 : 254);
  precise T y = x * two_to_T(k / 2) * two_to_T(k - k / 2);
  return y;
})"},
    // Not roundEven, which in f64 lavapipe gets wrong near halves and past 2^24 without AVX-512.
    {"nearest_T", R"(
T nearest_T(T x) {
  T whole = floor(abs(x));
  precise T rest = abs(x) - whole;
  if (rest > 0.5 || (rest == 0.5 && is_odd_T(whole))) whole += 1.0;
  return is_negative_T(x) ? -whole : whole;
})"},

    // For |x| up to ln(2) / 2.
    {"small_expm1_T", R"(
T small_expm1_T(T x) {
  T series = 1.0;
  [[unroll]] for (int k = IS_WIDE ? 14 : 7; k > 1; --k) series = 1.0 + series * x * (1.0 / T(k));
  return series * x;
})"},
    {"exp_T", R"(
T exp_T(T x) {
  T near = clamp(x, -800.0, 800.0);
  T k = roundEven(near * 1.4426950408889634);
  precise T rest = near - k * 0.693145751953125 - k * 1.4286068203094173e-6;
  return mix(scaled_T(1.0 + small_expm1_T(rest), int(k)), x, is_nan_T(x));
})"},
    {"expm1_T", "T expm1_T(T x) { return abs(x) < 0.34 ? small_expm1_T(x) : exp_T(x) - 1.0; }"},
    // x + x^3 / 3 + x^5 / 5 + ..., with `side` times x^2 for x^2. For |x| up to 0.2.
    {"odd_series_T", R"(
T odd_series_T(T x, T side) {
  T series = 0.0;
  [[unroll]] for (int k = IS_WIDE ? 23 : 9; k > 1; k -= 2) series = (series + 1.0 / T(k)) * side * x * x;
  return x + x * series;
})"},
    // The logarithm of a positive x, less that of a power of two.
    {"log_rest_T", R"(
T log_rest_T(T x, out T twos) {
  int k = exponent_T(x);
  T m = scaled_T(x, -k);
  twos = T(m > 1.4142135 ? k + 1 : k);
  if (m > 1.4142135) m *= 0.5;
  return 2.0 * odd_series_T((m - 1.0) / (m + 1.0), 1.0);
})"},
    {"log_T", R"(
T log_T(T x) {
  if (is_tiny_T(x)) return -infinity_T();
  if (!(x > 0.0) || is_inf_T(x)) return x < 0.0 ? nan_T() : x;
  T twos;
  T rest = log_rest_T(x, twos);
  return twos * 0.6931471805599453 + rest;
})"},
    {"log1p_T", R"(
T log1p_T(T x) {
  return abs(x) < 0.25 ? 2.0 * odd_series_T(x / (2.0 + x), 1.0) : log_T(1.0 + x);
})"},
    {"pow_T", R"(
T pow_T(T x, T y) {
  if (y == 0.0 || x == 1.0 || (x == -1.0 && is_inf_T(y))) return 1.0;
  if (is_nan_T(x) || is_nan_T(y)) return nan_T();
  bool is_whole = floor(y) == y;
  T side = is_negative_T(x) && is_whole && is_odd_T(y) ? -1.0 : 1.0;
  T extreme = side * (abs(x) > 1.0 == y > 0.0 ? infinity_T() : 0.0);
  if (is_tiny_T(x) || is_inf_T(x) || is_inf_T(y)) return extreme;
  if (x < 0.0 && !is_whole) return nan_T();
  if (is_whole && abs(y) <= 64.0) {
    T power = 1.0, factor = x;
    for (int n = int(abs(y)); n != 0; n >>= 1, factor *= factor) power *= (n & 1) != 0 ? factor : 1.0;
    if (y > 0.0) return power;
    if (!is_tiny_T(power)) return divide_T(1.0, power);
  }
  // The whole part of y times the twos is exact, and goes straight into the exponent.
  T twos;
  T rest = log_rest_T(abs(x), twos);
  if (abs(y * (twos + 1.44 * rest)) > 1200.0) return extreme;
  precise T coarse = twos == 0.0 ? 0.0 : roundEven(y * 64.0) / 64.0;
  precise T whole = roundEven(coarse * twos + y * rest * 1.44);
  precise T fine = coarse * twos - whole + (y - coarse) * twos;
  return side * scaled_T(exp_T(fine * 0.6931471805599453 + y * rest), int(whole));
})"},
    {"tanh_T", R"(
T tanh_T(T x) {
  T e = expm1_T(-2.0 * abs(x));
  return (is_negative_T(x) ? e : -e) / (e + 2.0);
})"},
    {"sigmoid_T", R"(
T sigmoid_T(T x) {
  T e = exp_T(-abs(x));
  return (x < 0.0 ? e : 1.0) / (1.0 + e);
})"},

    // A series of positive terms for |x| below 2, and a continued fraction for x from there on.
    {"near_erf_T", R"(
T near_erf_T(T x) {
  T series = 1.0;
  [[unroll]] for (int k = IS_WIDE ? 65 : 37; k > 1; k -= 2) series = 1.0 + series * x * x * (2.0 / T(k));
  return 1.1283791670955126 * x * series * exp_T(-x * x);
})"},
    {"far_erfc_T", R"(
T far_erfc_T(T x) {
  if (x > 30.0) return 0.0;
  T tail = 0.0;
  [[unroll]] for (int k = IS_WIDE ? 28 : 4; k > 0; --k) tail = T(k) * (T(k) - 0.5) / (x * x + 2.0 * T(k) + 0.5 - tail);
  return 0.5641895835477563 * x * exp_T(-x * x) / (x * x + 0.5 - tail);
})"},
    {"erf_T",
     "T erf_T(T x) { return abs(x) >= 2.0 ? sign(x) * (1.0 - far_erfc_T(abs(x))) : near_erf_T(x); "
     "}"},
    {"normal_cdf_T", R"(
T normal_cdf_T(T x) {
  x *= 0.7071067811865476;
  if (!(abs(x) >= 2.0)) return 0.5 + 0.5 * near_erf_T(x);
  T tail = 0.5 * far_erfc_T(abs(x));
  return x < 0.0 ? tail : 1.0 - tail;
})"},
    {"gelu_T", "T gelu_T(T x) { return x < -40.0 ? 0.0 : x * normal_cdf_T(x); }"},
    {"gelu_slope_T", R"(
T gelu_slope_T(T x) {
  return normal_cdf_T(x) + (abs(x) > 40.0 ? 0.0 : 0.3989422804014327 * x * exp_T(-0.5 * x * x));
})"},
    {"silu_T", "T silu_T(T x) { return x < -1000.0 ? 0.0 : x * sigmoid_T(x); }"},
    {"silu_slope_T", R"(
T silu_slope_T(T x) {
  T gate = sigmoid_T(x);
  return abs(x) > 1000.0 ? gate : gate * (1.0 + x * (1.0 - gate));
})"},

    // The binary digits of 2 / pi, from 64 places before the point.
    {"kTwoOverPi", R"(
const uint kTwoOverPi[40] = uint[](0u, 0u,
  0xA2F9836Eu, 0x4E441529u, 0xFC2757D1u, 0xF534DDC0u, 0xDB629599u, 0x3C439041u, 0xFE5163ABu,
  0xDEBBC561u, 0xB7246E3Au, 0x424DD2E0u, 0x06492EEAu, 0x09D1921Cu, 0xFE1DEB1Cu, 0xB129A73Eu,
  0xE88235F5u, 0x2EBB4484u, 0xE99C7026u, 0xB45F7E41u, 0x3991D639u, 0x835339F4u, 0x9C845F8Bu,
  0xBDF9283Bu, 0x1FF897FFu, 0xDE05980Fu, 0xEF2F118Bu, 0x5A0A6D1Fu, 0x6D367ECFu, 0x27CB09B7u,
  0x4F463F66u, 0x9E5FEA2Du, 0x7527BAC7u, 0xEBE5F17Bu, 0x3D0739F7u, 0x8A5292EAu, 0x6BFB5FB1u,
  0x1F8D5D08u, 0x56033046u, 0xFC7B6BABu);)"},
    // Takes the nearest count of quarter turns from x, by Payne and Hanek's method: its digits
    // times just those of 2 / pi that bear on the product modulo 4. Limbs go from low to high.
    {"less_quarters_T", R"(
T less_quarters_T(T x, inout uint quarters) {
  const int kLimbs = IS_WIDE ? 6 : 3;
  uvec2 bits = words_T(x);
  uvec2 digits = IS_WIDE ? uvec2(bits.x, bits.y & 0xFFFFFu | 0x100000u) : uvec2(bits.y & 0x7FFFFFu | 0x800000u, 0u);
  int first = 62 + exponent_T(x) - (IS_WIDE ? 52 : 23);
  uint product[kLimbs];
  [[unroll]] for (int i = 0; i < kLimbs; ++i) product[i] = 0u;
  [[unroll]] for (int j = 0; j < (IS_WIDE ? 2 : 1); ++j) {
    uint carry = 0u;
    [[unroll]] for (int i = 0; i + j < kLimbs; ++i) {
      int word = first / 32 + kLimbs - 1 - i;
      uint limb = kTwoOverPi[word] << first % 32 | kTwoOverPi[word + 1] >> 1 >> 31 - first % 32;
      uint high, low, one, other;
      umulExtended(limb, digits[j], high, low);
      product[i + j] = uaddCarry(uaddCarry(low, carry, one), product[i + j], other);
      carry = high + one + other;
    }
  }
  uint top = product[kLimbs - 1];
  quarters += top + 0x20000000u >> 30;
  uint flip = (top & 0x20000000u) != 0u ? ~0u : 0u;
  T rest = 0.0;
  [[unroll]] for (int i = 0; i < kLimbs - 1; ++i) rest = (rest + T(product[i] ^ flip)) * two_to_T(-32);
  rest = (rest + T((top ^ flip) & 0x1FFFFFFFu)) * two_to_T(-30) * 1.5707963267948966;
  return flip != 0u ? -rest : rest;
})"},
    // The sine of a positive x and some quarter turns.
    {"wave_T", R"(
T wave_T(T x, uint quarters) {
  if (is_nan_T(x) || is_inf_T(x)) return nan_T();
  if (x > 0.78) x = less_quarters_T(x, quarters);
  bool is_cosine = (quarters & 1u) != 0u;
  T series = 1.0;
  [[unroll]] for (int k = IS_WIDE ? 18 : 10; k > 0; k -= 2) {
    series = 1.0 - series * x * x * (is_cosine ? 1.0 / T(k * (k - 1)) : 1.0 / T(k * (k + 1)));
  }
  if (!is_cosine) series *= x;
  return (quarters & 2u) != 0u ? -series : series;
})"},
    {"sin_T", "T sin_T(T x) { return wave_T(abs(x), is_negative_T(x) ? 2u : 0u); }"},
    {"cos_T", "T cos_T(T x) { return wave_T(abs(x), 1u); }"},
    {"atan2_T", R"(
T atan2_T(T y, T x) {
  if (is_nan_T(x) || is_nan_T(y)) return nan_T();
  T small = min(abs(x), abs(y));
  T large = max(abs(x), abs(y));
  // Vulkan does not promise division by the very largest numbers.
  T shrink = large > 1.0e30 ? 0.125 : 1.0;
  precise T slope = small == 0.0 ? 0.0 : small == large ? 1.0 : (small * shrink) / (large * shrink);
  for (int halving = 0; halving < 2; ++halving) slope /= 1.0 + sqrt(1.0 + slope * slope);
  T angle = 4.0 * odd_series_T(slope, -1.0);
  if (abs(y) > abs(x)) angle = 1.5707963267948966 - angle;
  if (is_negative_T(x)) angle = 3.141592653589793 - angle;
  return is_negative_T(y) ? -angle : angle;
})"},
    {"hypot_T", R"(
T hypot_T(T x, T y) {
  if (is_inf_T(x) || is_inf_T(y)) return infinity_T();
  int k = max(exponent_T(x), exponent_T(y));
  x = scaled_T(x, -k);
  y = scaled_T(y, -k);
  return scaled_T(root_T(x * x + y * y), k);
})"},
    // Long division, in which every step is exact. The result has the divisor's sign.
    {"remainder_T", R"(
T remainder_T(T a, T b) {
  if (is_nan_T(a) || is_nan_T(b) || is_inf_T(a) || is_tiny_T(b)) return nan_T();
  precise T rest = abs(a);
  for (int left = IS_WIDE ? 2100 : 280; left > 0 && rest >= abs(b); --left) {
    T multiple = scaled_T(abs(b), exponent_T(rest) - exponent_T(b));
    rest -= multiple > rest ? 0.5 * multiple : multiple;
  }
  if (rest != 0.0 && a < 0.0 != b < 0.0) rest = abs(b) - rest;
  return b < 0.0 ? -rest : rest;
})"},
};

}  // namespace

std::span<const LibraryEntry> math_functions() { return kMathEntries; }

}  // namespace reel::internal::vulkan
