#include "reel/backends/vulkan/codegen/blocks.h"

#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/substitute.h"

namespace reel::internal::vulkan {
namespace {

// The bytes that hold a field of `count` numbers from `n` on, shifted to start with it.
std::string shifted_field(const BitField& field, int count) {
  return absl::Substitute(
      "X_bytes(block + int($0u + n % $1u + n / $2u * $3u), $4) >> ($5u + n / $1u * $6u) % 8u",
      field.first_byte, field.span, field.span * field.runs_per_stride, field.stride,
      field.span == 1 ? 1 : count, field.first_shift, field.shift_step);
}

// The field of each of those numbers, in a byte of its own.
std::string field_text(const BitField& field, int count) {
  const std::uint32_t mask = ((1U << field.bits) - 1) * (count == 1 ? 1 : 0x01010101);
  // Neighbouring bits of one byte are spread out by a product.
  return absl::Substitute(
      field.span == 1 && count > 1 ? "(($0 & 15u) * 0x204081u & $1u)" : "($0 & $1u)",
      shifted_field(field, count), mask);
}

// The same for whole integers, with their bias.
std::string integers_text(const PackedIntegers& integers, int count) {
  std::string text = field_text(integers.low, count);
  if (integers.high.bits > 0)
    absl::StrAppend(&text, " | ", field_text(integers.high, count), " << ", integers.low.bits);
  if (integers.is_signed) absl::StrAppend(&text, count == 1 ? " ^ 0x80u" : " ^ 0x80808080u");
  return text;
}

std::string group_number_text(int unit_byte, const PackedIntegers& integers) {
  std::string unit = absl::Substitute("decode_f16(X_bytes(block + $0, 2) & 0xFFFFu)", unit_byte);
  if (integers.bits() == 0) return unit;
  return absl::Substitute("$0 * float(int($1) - $2)", unit, integers_text(integers, 1),
                          integers.bias);
}

}  // namespace

void declare_blocks(Shader& shader, std::string_view name, const Operand& blocks,
                    const BlockFormat& format) {
  // This refuses more weights than a shader can count.
  shader.integer(absl::StrCat(name, "_count"),
                 blocks.layout.count() / format.bytes * format.weights);
  shader.input_bytes(absl::StrCat(name, "_bytes"), blocks);
  const std::string offset =
      format.has_offsets()
          ? absl::StrCat(format.offset_sign() < 0 ? "-" : "",
                         group_number_text(format.offset_unit_byte, format.offsets))
          : "0.0";
  const std::string text = absl::Substitute(
      R"(
vec2 X_group(int i) {
  int block = int(uint(i) / $0u) * $1;
  uint n = uint(i) % $0u / $2u;
  return vec2($3, $4);
}
vec4 X_quad(int i, vec2 numbers) {
  int block = int(uint(i) / $0u) * $1;
  uint n = uint(i) % $0u;
  vec4 scaled = numbers.x * (vec4(unpacked_u8($5)) - $6.0);
  return $7;
}
vec4 $8(int i) { return X_quad(i, X_group(i)); })",
      format.weights, format.bytes, format.group,
      group_number_text(format.unit_byte, format.scales), offset, integers_text(format.codes, 4),
      format.codes.bias, format.has_offsets() ? "scaled + numbers.y" : "scaled", name);
  shader.declare(absl::StrReplaceAll(text, {{"X_", absl::StrCat(name, "_")}}), DType::kF32);
}

}  // namespace reel::internal::vulkan
