#pragma once

#include <cstdint>
#include <iosfwd>
#include <optional>

#include "reel/core/dtype.h"
#include "reel/core/shape.h"

namespace reel::internal {

// All that a shape rule knows of a tensor.
struct TensorType {
  DType dtype = DType::kF32;
  Shape shape;

  std::int64_t count() const { return element_count(shape); }
  std::int64_t bytes() const { return byte_count(shape, dtype); }
  bool operator==(const TensorType&) const = default;
};

// Writes "f32[2,3]".
std::ostream& operator<<(std::ostream& out, const TensorType& type);

// Where a tensor's elements lie in a buffer. Strides and the offset count elements.
struct Layout : TensorType {
  Strides strides;
  std::int64_t offset = 0;

  // Row-major, from the start of the buffer.
  static Layout dense(const TensorType& type) { return {type, row_major_strides(type.shape)}; }

  // Whether the elements follow one another in row-major order, from any offset.
  bool is_dense() const;

  // The same elements under another shape, unless that takes a copy.
  std::optional<Layout> reshaped(const Shape& target) const;

  Layout broadcast(const Shape& target) const;
  Layout sliced(std::int64_t axis, std::int64_t start, std::int64_t count, std::int64_t step) const;

  bool operator==(const Layout&) const = default;
};

}  // namespace reel::internal
