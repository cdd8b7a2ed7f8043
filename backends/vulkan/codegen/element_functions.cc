// GLSL for loading, storing and converting elements, and for integer arithmetic.

#include "reel/backends/vulkan/codegen/library.h"

namespace reel::internal::vulkan {
namespace {

constexpr LibraryEntry kElementEntries[] = {
    {"Words", "layout(buffer_reference, buffer_reference_align = 4) buffer Words { uint at[]; };"},
    {"Array_T",
     "layout(buffer_reference, buffer_reference_align = ITEM_SIZE) buffer Array_T { T at[]; };"},
    {"load_T", "T load_T(uvec2 address, int i) { return Array_T(address).at[i]; }"},
    {"store_T", "void store_T(uvec2 address, int i, T x) { Array_T(address).at[i] = x; }"},

    {"high_product", R"(
uint high_product(uint a, uint b) {
  uint high, low;
  umulExtended(a, b, high, low);
  return high;
})"},
    // The address of element i, worked out in 64 bits.
    {"advanced", R"(
uvec2 advanced(uvec2 address, int i, uint bytes) {
  uint carry, low = uaddCarry(address.x, uint(i) * bytes, carry);
  return uvec2(low, address.y + high_product(uint(i), bytes) + carry);
})"},

    // Four elements as they lie in memory. Those of under 32 bits share words.
    {"Packed_T", R"(
#if ITEM_SIZE == 1
#define Packed_T uint
#elif ITEM_SIZE == 2
#define Packed_T uvec2
#else
#define Packed_T T4
#endif)"},
    {"Quads_T", R"(
layout(buffer_reference, buffer_reference_align = ITEM_SIZE < 4 ? 4 * ITEM_SIZE : 16) buffer Quads_T { Packed_T at[]; };)"},
    {"load_quad_T",
     "Packed_T load_quad_T(uvec2 address, int i) { return Quads_T(address).at[i >> 2]; }"},
    {"store_quad_T",
     "void store_quad_T(uvec2 address, int i, Packed_T x) { Quads_T(address).at[i >> 2] = x; }"},
    {"unpacked_T", R"(
T4 unpacked_T(Packed_T x) {
#if ITEM_SIZE == 1
  return T4(bitfieldExtract(T(x), 0, 8), bitfieldExtract(T(x), 8, 8), bitfieldExtract(T(x), 16, 8), bitfieldExtract(T(x), 24, 8));
#elif ITEM_SIZE == 2
  return T4(x.x & 0xFFFFu, x.x >> 16, x.y & 0xFFFFu, x.y >> 16);
#else
  return x;
#endif
})"},
    {"packed_T", R"(
Packed_T packed_T(T4 x) {
#if ITEM_SIZE == 1
  uvec4 bytes = (uvec4(x) & 255u) << uvec4(0, 8, 16, 24);
  return bytes.x | bytes.y | bytes.z | bytes.w;
#elif ITEM_SIZE == 2
  return x.xz | x.yw << 16;
#else
  return x;
#endif
})"},
    // The values of a quad in the type that sums them.
    {"widened_T", "T4 widened_T(Packed_T x) { return unpacked_T(x); }"},
    {"widened_bf16", R"(
vec4 widened_T(Packed_T x) {
  return uintBitsToFloat(uvec4(x.x << 16, x.x & 0xFFFF0000u, x.y << 16, x.y & 0xFFFF0000u));
})"},
    {"widened_f16", R"(
vec4 widened_T(Packed_T x) {
#ifdef KEEPS_TINY_F16
  return vec4(unpackHalf2x16(x.x), unpackHalf2x16(x.y));
#else
  uvec4 bits = unpacked_T(x);
  return vec4(decode_T(bits.x), decode_T(bits.y), decode_T(bits.z), decode_T(bits.w));
#endif
})"},

    // A view's address need not be that of a word.
    {"load_part", R"(
uint load_part(uvec2 address, int i, int bytes) {
  int place = int(address.x & 3u) + i * bytes;
  uint word = Words(uvec2(address.x & ~3u, address.y)).at[place >> 2];
  return bitfieldExtract(word, (place & 3) * 8, bytes * 8);
})"},
    // It reads no word that has none of the bytes. Where one word has them all, it is read twice.
    {"load_bytes", R"(
uint load_bytes(uvec2 address, int i, int count) {
  int place = int(address.x & 3u) + i, shift = (place & 3) * 8;
  Words all = Words(uvec2(address.x & ~3u, address.y));
  return all.at[place >> 2] >> shift | all.at[place + count - 1 >> 2] << 8 << 24 - shift;
})"},
    {"store_part", R"(
#ifdef NARROW_STORES
layout(buffer_reference, buffer_reference_align = 1) buffer Bytes { uint8_t at[]; };
layout(buffer_reference, buffer_reference_align = 2) buffer Shorts { uint16_t at[]; };
void store_part(uvec2 address, int i, int bytes, uint x) {
  if (bytes == 1) Bytes(address).at[i] = uint8_t(x);
  if (bytes == 2) Shorts(address).at[i] = uint16_t(x);
}
#else
void store_part(uvec2 address, int i, int bytes, uint x) {
  int place = int(address.x & 3u) + i * bytes;
  Words all = Words(uvec2(address.x & ~3u, address.y));
  atomicAnd(all.at[place >> 2], bitfieldInsert(~0u, 0u, (place & 3) * 8, bytes * 8));
  atomicOr(all.at[place >> 2], bitfieldInsert(0u, x, (place & 3) * 8, bytes * 8));
}
#endif)"},

    // Brings the result of 32-bit arithmetic back into the dtype's range.
    {"wrap_T", "T wrap_T(T x) { return x; }"},
    {"wrap_bool", "uint wrap_bool(uint x) { return min(x, 1u); }"},
    {"wrap_u8", "uint wrap_u8(uint x) { return x & 255u; }"},
    {"wrap_i8", "int wrap_i8(int x) { return bitfieldExtract(x, 0, 8); }"},

    {"plus_T", "T plus_T(T a, T b) { return wrap_T(a + b); }"},
    {"plus_i64", R"(
T plus_T(T a, T b) {
#ifdef I64_IN_WORDS
  return a + b + T(0, a.x + b.x < a.x);
#else
  return a + b;
#endif
})"},

    {"pair_f32", "vec2 pair_T(T a, T b) { return vec2(a, b); }"},
    {"pair_f64", "dvec2 pair_T(T a, T b) { return dvec2(a, b); }"},

    {"lowest_T", "T lowest_T() { return T(0); }"},
    {"lowest_i8", "T lowest_T() { return -128; }"},
    {"lowest_i32", "T lowest_T() { return 1 << 31; }"},
    {"lowest_i64", "T lowest_T() { return T(1) << 63; }"},
    {"lowest_f32", "T lowest_T() { return -infinity_T(); }"},
    {"lowest_f64", "T lowest_T() { return -infinity_T(); }"},
    {"highest_T", "T highest_T() { return wrap_T(~lowest_T()); }"},
    {"highest_f32", "T highest_T() { return infinity_T(); }"},
    {"highest_f64", "T highest_T() { return infinity_T(); }"},

    {"is_minus_one_T", "bool is_minus_one_T(T x) { return x < T(0) && x + T(1) == T(0); }"},
    {"quotient_T", R"(
T quotient_T(T a, T b) {
  if (b == T(0)) return b;
  return wrap_T(is_minus_one_T(b) ? -a : a / b);
})"},
    {"whole_power_T", R"(
T whole_power_T(T base, T exponent) {
  if (exponent < T(0) && base != T(1) && !is_minus_one_T(base)) return T(0);
  T power = T(1);
  for (; exponent != T(0); exponent /= T(2), base *= base) {
    if ((exponent & T(1)) != T(0)) power *= base;
  }
  return wrap_T(power);
})"},

    // A block of Philox4x32-10, as backends/cpu/kernels/philox.h has it. `draw` is a generator's
    // seed and draw number.
    {"philox", R"(
uvec4 philox(uvec2 block, uvec4 draw) {
  uvec4 counter = uvec4(block, draw.zw);
  uvec2 key = draw.xy;
  for (int turn = 0; turn < 10; ++turn, key += uvec2(0x9E3779B9u, 0xBB67AE85u)) {
    uvec2 high, low;
    umulExtended(uvec2(0xD2511F53u, 0xCD9E8D57u), counter.xz, high, low);
    counter = uvec4(high.y ^ counter.y ^ key.x, low.y, high.x ^ counter.w ^ key.y, low.x);
  }
  return counter;
})"},

    // As an f32 whose last bit is set if any was lost. Rounding that to a half is rounding once.
    {"sticky_f32", "float sticky_f32(float x) { return x; }"},
    {"sticky_f64", R"(
float sticky_f64(double x) {
  uvec2 words = unpackDouble2x32(x);
  words.x = (words.x | (words.x & 0x1FFFFFFFu) + 0x1FFFFFFFu) & 0xE0000000u;
  return float(packDouble2x32(words));
})"},
    {"sticky_T", R"(
float sticky_T(T x) {
  float scale = float(1);
  for (; x >= T(1 << 24) || (x < T(0) && x < T(-1 << 24)); scale += scale) x = x >> 1 | x & T(1);
  return float(x) * scale;
})"},
    {"encode_bf16", R"(
uint encode_bf16(float x) {
  uint bits = floatBitsToUint(x);
  if ((bits & 0x7FFFFFFFu) > 0x7F800000u) return bits >> 16 | 0x40u;
  return bits + 0x7FFFu + (bits >> 16 & 1u) >> 16;
})"},
    {"decode_bf16", "float decode_bf16(uint x) { return uintBitsToFloat(x << 16); }"},
    // Not the built-in packing, which may round either way and drop subnormals.
    {"encode_f16", R"(
uint encode_f16(float x) {
  uint side = floatBitsToUint(x) >> 16 & 0x8000u;
  uint bits = floatBitsToUint(x) & 0x7FFFFFFFu;
  if (bits > 0x7F800000u) return side | 0x7E00u;
  if (bits < 0x38800000u) return side | uint(roundEven(abs(x) * 16777216.0));
  return side | min(bits - 0x38000000u + 0xFFFu + (bits >> 13 & 1u) >> 13, 0x7C00u);
})"},
    {"decode_f16", R"(
float decode_f16(uint x) {
#ifdef KEEPS_TINY_F16
  return unpackHalf2x16(x).x;
#else
  uint size = x & 0x7FFFu;
  uint bits = (size << 13) + (size < 0x7C00u ? 0x38000000u : 0x70000000u);
  if (size < 0x400u) bits = floatBitsToUint(float(size) * uintBitsToFloat(0x33800000u));
  return uintBitsToFloat((x & 0x8000u) << 16 | bits);
#endif
})"},
};

}  // namespace

std::span<const LibraryEntry> element_functions() { return kElementEntries; }

}  // namespace reel::internal::vulkan
