// GLSL for division and square roots that are correctly rounded. Vulkan's own may be a few ulp off,
// so that x / x need not be 1, and its `fma` need not be fused. So each function takes the driver's
// estimate, and corrects it by the remainder, which it works out exactly in integers.

#include "reel/backends/vulkan/codegen/library.h"

namespace reel::internal::vulkan {
namespace {

constexpr LibraryEntry kExactEntries[] = {
    // A positive number as one from 1 up to 2, times 2 to the `twos`. That is 0 for a zero, for a
    // subnormal number that the driver takes for one, and for what is not finite.
    {"fraction_of_T", R"(
T fraction_of_T(T x, out int twos) {
  bool is_tiny = is_tiny_T(x);
  precise T normal = is_tiny ? x * two_to_T(64) : x;
  twos = exponent_T(normal) - (is_tiny ? 64 : 0);
  if (is_tiny_T(normal) || twos > (IS_WIDE ? 1023 : 127)) return 0.0;
  return with_no_exponent_T(normal);
})"},
    {"with_no_exponent_f32",
     "T with_no_exponent_T(T x) { return uintBitsToFloat(floatBitsToUint(x) & 0x7FFFFFu | "
     "0x3F800000u); }"},
    {"with_no_exponent_f64", R"(
T with_no_exponent_T(T x) {
  return packDouble2x32(unpackDouble2x32(x) & uvec2(~0u, 0xFFFFFu) | uvec2(0u, 0x3FF00000u));
})"},

    // For numbers from 1 up to 4, a - q b as a whole number of the least units that it can have.
    // It must be small, since the high bits of the product are dropped.
    {"excess_f32", R"(
T excess_T(T a, T q, T b) {
  return T(int((uint(a * 8388608.0) << 23) - uint(q * 8388608.0) * uint(b * 8388608.0)));
})"},
    {"digits_f64", R"(
uvec2 digits_T(T x) {
  uvec2 words = unpackDouble2x32(x);
  words.y = words.y & 0xFFFFFu | 0x100000u;
  return x < 2.0 ? words : uvec2(words.x << 1, words.y << 1 | words.x >> 31);
})"},
    {"excess_f64", R"(
T excess_T(T a, T q, T b) {
  uvec2 x = digits_T(q), y = digits_T(b);
  uint high = (digits_T(a).x << 20) - high_product(x.x, y.x) - x.x * y.y - x.y * y.x;
  uint low = x.x * y.x;
  precise T whole = T(int(high)) * 4294967296.0 - T(int(low >> 16)) * 65536.0 - T(int(low & 0xFFFFu));
  return whole;
})"},
    {"ulp_T", "T ulp_T() { return two_to_T(IS_WIDE ? -52 : -23); }"},
    {"units_T", "T units_T(T x) { return x * two_to_T(IS_WIDE ? 52 : 23); }"},

    // An estimate in f64 need be no better than one in f32, so it first takes Newton's steps. The
    // first correction leaves one of the two nearest numbers, and the second picks between them.
    {"divide_T", R"(
T divide_T(T x, T y) {
  int x_twos, y_twos;
  T a = fraction_of_T(abs(x), x_twos), b = fraction_of_T(abs(y), y_twos);
  if (a == 0.0 || b == 0.0) return (a == 0.0 ? x : sign(x)) / (b == 0.0 ? y : sign(y));
  int twos = x_twos - y_twos - int(a < b);
  if (a < b) a += a;
  T inverse = 1.0 / b;
  [[unroll]] for (int i = 0; i < (IS_WIDE ? 2 : 0); ++i) inverse += inverse * (1.0 - b * inverse);
  precise T q = clamp(a * inverse, 1.0, 2.0);
  q += floor(excess_T(a, q, b) * inverse * ulp_T() + 0.5) * ulp_T();
  T excess = excess_T(a, q, b);
  if (2.0 * abs(excess) > units_T(b)) q += sign(excess) * ulp_T();
  return scaled_T(x < 0.0 != y < 0.0 ? -q : q, twos);
})"},
    {"root_T", R"(
T root_T(T x) {
  int twos;
  T a = fraction_of_T(abs(x), twos);
  if (x < 0.0 || a == 0.0) return x < 0.0 ? nan_T() : x;
  if ((twos & 1) != 0) a += a;
  T inverse = inversesqrt(a);
  [[unroll]] for (int i = 0; i < (IS_WIDE ? 2 : 0); ++i) inverse *= 1.5 - 0.5 * a * inverse * inverse;
  precise T q = clamp(a * inverse, 1.0, 2.0);
  q += floor(0.5 * excess_T(a, q, q) * inverse * ulp_T() + 0.5) * ulp_T();
  T excess = excess_T(a, q, q);
  q += excess > units_T(q) ? ulp_T() : excess <= -units_T(q) ? -ulp_T() : 0.0;
  return q * two_to_T(twos >> 1);
})"},
};

}  // namespace

std::span<const LibraryEntry> exact_functions() { return kExactEntries; }

}  // namespace reel::internal::vulkan
