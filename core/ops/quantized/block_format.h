#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "reel/core/ops/quantized/quantization.h"

// Where each number lies in a quantised block. Every backend makes its code from this one table.
//
// A weight is `unit * scale * code + offset_unit * offset`. The two units are f16 numbers, of which
// a block has one each. A group of 16 or 32 weights shares the integers `scale` and `offset`, and
// each weight has its own `code`. Both products are exact in f32, so a weight is rounded once.
namespace reel::internal {

// Some bits of each of a list of numbers. A run of `span` numbers lies in consecutive bytes.
struct BitField {
  int first_byte = 0;
  int bits = 0;  // None, where a format lacks the field.
  int span = 1;
  // After so many runs, the next lies `stride` bytes further on.
  int runs_per_stride = 1;
  int stride = 0;
  // Where the bits of the first run start in their bytes, and how far those of each next one move.
  int first_shift = 0;
  int shift_step = 0;

  // The usual arrangement, in which runs fill the same bytes from the lowest bit up.
  static constexpr BitField packed(int first_byte, int bits, int span) {
    return {first_byte, bits, span, 8 / bits, span, 0, bits};
  }

  constexpr int byte(int i) const {
    return first_byte + i % span + i / span / runs_per_stride * stride;
  }
  constexpr int shift(int i) const { return (first_shift + i / span * shift_step) % 8; }
};

// A list of integers, each of which is its low bits and its high bits, less a bias.
struct PackedIntegers {
  BitField low = {};
  BitField high = {};
  int bias = 0;
  // Whether the low bits are a signed byte. Flipping its top bit then adds the bias of 128.
  bool is_signed = false;

  constexpr int bits() const { return low.bits + high.bits; }
};

struct BlockFormat {
  static constexpr int kNone = -1;

  Quantization id;
  std::string_view name;
  int weights;  // In a block.
  int bytes;
  int group;  // How many weights share a scale and an offset.
  int unit_byte;
  int offset_unit_byte;
  PackedIntegers codes;
  // A format whose block is one group has neither, and both count as 1.
  PackedIntegers scales = {};
  PackedIntegers offsets = {};

  constexpr bool has_offsets() const { return offset_unit_byte != kNone; }
  constexpr bool has_groups() const { return group < weights; }
  // The formats with groups store the offset's unit with the opposite sign.
  constexpr float offset_sign() const { return has_groups() ? -1 : 1; }
};

inline constexpr auto kBlockFormats = [] {
  using enum Quantization;
  constexpr auto packed = BitField::packed;
  constexpr int kNone = BlockFormat::kNone;
  // Q4_K and Q5_K fit eight scales and eight offsets, of 6 bits each, into twelve bytes.
  constexpr PackedIntegers kSixBitScales = {{4, 4, 4, 1, 8, 0, 0}, {4, 2, 4, 1, 0, 4, 2}};
  constexpr PackedIntegers kSixBitOffsets = {{8, 4, 4, 1, 4, 0, 4}, {8, 2, 4, 1, 0, 4, 2}};
  // clang-format off
  return std::array<BlockFormat, 10>{{
      {kQ4_0, "Q4_0", 32, 18, 32, 0, kNone, {packed(2, 4, 16), {}, 8}},
      {kQ4_1, "Q4_1", 32, 20, 32, 0, 2, {packed(4, 4, 16)}},
      {kQ5_0, "Q5_0", 32, 22, 32, 0, kNone, {packed(6, 4, 16), packed(2, 1, 1), 16}},
      {kQ5_1, "Q5_1", 32, 24, 32, 0, 2, {packed(8, 4, 16), packed(4, 1, 1)}},
      {kQ8_0, "Q8_0", 32, 34, 32, 0, kNone, {packed(2, 8, 32), {}, 128, true}},
      {kQ2_K, "Q2_K", 256, 84, 16, 80, 82, {packed(16, 2, 32)},
       {{0, 4, 16}}, {{0, 4, 16, 1, 0, 4}}},
      {kQ3_K, "Q3_K", 256, 110, 16, 108, kNone, {packed(32, 2, 32), packed(0, 1, 32), 4},
       {packed(96, 4, 8), packed(104, 2, 4), 32}},
      {kQ4_K, "Q4_K", 256, 144, 32, 0, 2, {packed(16, 4, 32)},
       kSixBitScales, kSixBitOffsets},
      {kQ5_K, "Q5_K", 256, 176, 32, 0, 2, {packed(48, 4, 32), packed(16, 1, 32)},
       kSixBitScales, kSixBitOffsets},
      {kQ6_K, "Q6_K", 256, 210, 16, 208, kNone, {packed(0, 4, 64), packed(128, 2, 32), 32},
       {packed(192, 8, 16), {}, 128, true}},
  }};
  // clang-format on
}();

// The format that GGUF gives this number, or null.
constexpr const BlockFormat* find_block_format(std::int64_t number) {
  for (const BlockFormat& format : kBlockFormats) {
    if (static_cast<std::int64_t>(format.id) == number) return &format;
  }
  return nullptr;
}

// The same, but it throws kInvalidArgument for an unknown number.
const BlockFormat& block_format(std::int64_t number);
inline const BlockFormat& block_format(Quantization id) {
  return block_format(static_cast<std::int64_t>(id));
}

}  // namespace reel::internal
