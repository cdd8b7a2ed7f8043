#pragma once

#include <bit>
#include <cstdint>
#include <istream>
#include <string_view>
#include <utility>

#include "reel/core/tensor/tensor.h"
#include "reel/core/tensor/tensor_type.h"

// What the readers of tensor files share. Each failure is a kFile error, to which the caller adds
// the path.
namespace reel::internal {

static_assert(std::endian::native == std::endian::little);

// The element types that files have and Reel does not. Each is read as a wider one that holds its
// values exactly: i32, i64 or bf16. A u64 past the largest i64 is refused.
enum class Foreign : std::uint8_t { kNone, kI16, kU16, kU64, kF8E4M3, kF8E5M2 };

// One of those, after what a format calls it.
using ForeignCode = std::pair<std::string_view, Foreign>;

// How a file stores its elements.
struct StoredType {
  static StoredType of(Foreign foreign);

  // What one element, and all those of a shape, take in the file.
  std::int64_t item_bytes() const;
  std::int64_t bytes(const Shape& shape) const;

  DType dtype = DType::kF32;  // What they are read as.
  Foreign foreign = Foreign::kNone;
  std::endian order = std::endian::little;
};

// How much of the file follows the reading position.
std::int64_t bytes_left(std::istream& file);

void read_bytes(std::istream& file, void* into, std::int64_t count);

// A tensor whose elements come next in the file, in row-major order. From a MappedFile it views
// them where they lie, or if they need converting and are many, in a temporary file.
Tensor read_elements(std::istream& file, const StoredType& stored, const Shape& shape,
                     Device device = default_device());

}  // namespace reel::internal
