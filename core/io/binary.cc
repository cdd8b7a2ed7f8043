#include "reel/core/io/binary.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>
#include <span>
#include <string>

#include "reel/core/base/files/file.h"
#include "reel/core/io/mapped_file.h"
#include "reel/core/tensor/host_memory.h"

namespace reel::internal {
namespace {

constexpr std::int64_t kElementsToAChunk = 1 << 16;

// A converted array of a mapped file that is this large goes into a temporary file.
constexpr std::int64_t kLeastSpilled = 256 << 20;

// The value of a float of 8 bits. E5M2 has IEEE's infinities and NaNs, and E4M3 only a NaN at its
// highest code.
float value_of_f8(unsigned code, int fraction_bits) {
  const int exponent_bits = 7 - fraction_bits;
  const int exponent = static_cast<int>(code & 0x7F) >> fraction_bits;
  const int fraction = static_cast<int>(code) & ((1 << fraction_bits) - 1);
  const int bias = (1 << (exponent_bits - 1)) - 1;
  float size = std::ldexp(static_cast<float>(fraction + (exponent > 0 ? 1 << fraction_bits : 0)),
                          std::max(exponent, 1) - bias - fraction_bits);
  if (fraction_bits == 2 && exponent == 31) size = fraction == 0 ? INFINITY : NAN;
  if ((code & 0x7F) == 0x7F) size = NAN;
  return (code & 0x80) != 0 ? -size : size;
}

// `bytes` starts with `count` elements of type From, and is left with as many results of `widen`.
template <typename From, typename Widen>
void widen_in_place(std::byte* bytes, std::int64_t count, Widen widen) {
  for (std::int64_t i = count; i-- > 0;) {
    From narrow;
    std::memcpy(&narrow, bytes + i * sizeof narrow, sizeof narrow);
    const auto wide = widen(narrow);
    std::memcpy(bytes + i * sizeof wide, &wide, sizeof wide);
  }
}

void widen(std::byte* bytes, std::int64_t count, Foreign foreign) {
  const auto to_i32 = [](std::int32_t value) { return value; };
  if (foreign == Foreign::kI16) return widen_in_place<std::int16_t>(bytes, count, to_i32);
  if (foreign == Foreign::kU16) return widen_in_place<std::uint16_t>(bytes, count, to_i32);
  if (foreign == Foreign::kU64) {
    return widen_in_place<std::uint64_t>(bytes, count, [](std::uint64_t value) {
      if (value > std::numeric_limits<std::int64_t>::max())
        refuse("it holds the u64 ", value, ", which is too large for i64");
      return value;
    });
  }
  std::array<BFloat16, 256> values;
  for (unsigned code = 0; code < values.size(); ++code)
    values[code] = BFloat16(value_of_f8(code, foreign == Foreign::kF8E4M3 ? 3 : 2));
  widen_in_place<std::uint8_t>(bytes, count, [&](std::uint8_t code) { return values[code]; });
}

// Reads the next `count` elements into memory that has room for them once they are converted.
void read_converted(std::istream& file, const StoredType& stored, std::int64_t count, void* into) {
  const std::span bytes(static_cast<std::byte*>(into), count * stored.item_bytes());
  read_bytes(file, into, std::ssize(bytes));
  if (stored.dtype == DType::kBool) {
    for (std::byte& flag : bytes) flag = std::min(flag, std::byte{1});
  }
  if (stored.order != std::endian::native) {
    const std::size_t word = stored.item_bytes() / (is_complex(stored.dtype) ? 2 : 1);
    for (std::size_t i = 0; i < bytes.size(); i += word)
      std::ranges::reverse(bytes.subspan(i, word));
  }
  if (stored.foreign != Foreign::kNone) widen(bytes.data(), count, stored.foreign);
}

Tensor view_of(const MappedFile& file, const TensorType& type) {
  return borrow_buffer(type.dtype, file.here(), type.shape, [kept = file.mapping()] {});
}

Tensor read_into_temporary(std::istream& file, const StoredType& stored, const Shape& shape) {
  const std::int64_t total = element_count(shape);
  const auto converted = map_temporary([&](const WriteBytes& write) {
    std::string chunk;
    for (std::int64_t done = 0; done < total; done += kElementsToAChunk) {
      const std::int64_t count = std::min(kElementsToAChunk, total - done);
      chunk.resize(count * item_size(stored.dtype));
      read_converted(file, stored, count, chunk.data());
      write(chunk);
    }
  });
  return view_of(*converted, {stored.dtype, shape});
}

}  // namespace

StoredType StoredType::of(Foreign foreign) {
  if (foreign == Foreign::kI16 || foreign == Foreign::kU16) return {DType::kI32, foreign};
  return {foreign == Foreign::kU64 ? DType::kI64 : DType::kBF16, foreign};
}

std::int64_t StoredType::item_bytes() const {
  return item_size(dtype) / (foreign == Foreign::kNone || foreign == Foreign::kU64 ? 1 : 2);
}

std::int64_t StoredType::bytes(const Shape& shape) const {
  return byte_count(shape, dtype) / item_size(dtype) * item_bytes();
}

std::int64_t bytes_left(std::istream& file) {
  const std::streampos here = file.tellg();
  const std::streampos end = file.seekg(0, std::ios::end).tellg();
  if (!file.seekg(here)) refuse("it is not a regular file");
  return end - here;
}

void read_bytes(std::istream& file, void* into, std::int64_t count) {
  if (!file.read(static_cast<char*>(into), count)) refuse("the file ends early");
}

Tensor read_elements(std::istream& file, const StoredType& stored, const Shape& shape,
                     Device device) {
  const TensorType type{stored.dtype, shape};
  if (const auto* mapped = dynamic_cast<const MappedFile*>(file.rdbuf())) {
    const bool is_aligned =
        reinterpret_cast<std::uintptr_t>(mapped->here()) % item_size(real_dtype(type.dtype)) == 0;
    if (is_aligned && stored.foreign == Foreign::kNone && stored.order == std::endian::native &&
        type.dtype != DType::kBool) {
      const Tensor view = view_of(*mapped, type);
      if (!file.seekg(type.bytes(), std::ios::cur)) refuse("the file ends early");
      return view.to(device);
    }
    if (type.bytes() >= kLeastSpilled) return read_into_temporary(file, stored, shape).to(device);
  }
  const auto fill = [&](void* elements) { read_converted(file, stored, type.count(), elements); };
  return make_filled(type.dtype, shape, fill, device);
}

}  // namespace reel::internal
