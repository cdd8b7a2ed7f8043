#pragma once

#include <cstdint>
#include <optional>

#include "reel/core/base/fail.h"
#include "reel/core/tensor/tensor_type.h"

namespace reel::internal {

// The kind of error for a tensor that should have been of another type.
inline ErrorKind mismatch_kind(const TensorType& given, const TensorType& expected) {
  return given.dtype != expected.dtype ? ErrorKind::kDTypeMismatch : ErrorKind::kShape;
}

// Throws "... is f32[2], expected f32[3]" unless they are the same.
template <typename... Parts>
void check_type(const TensorType& given, const TensorType& expected, const Parts&... what) {
  if (given != expected)
    fail(mismatch_kind(given, expected), what..., " is ", given, ", expected ", expected);
}

// Where a tensor's elements lie in a buffer. Strides and the offset count elements.
struct Layout : TensorType {
  Strides strides;
  std::int64_t offset = 0;

  // Row-major, from the start of the buffer.
  static Layout dense(const TensorType& type) { return {type, dense_strides(type.shape)}; }

  std::int64_t byte_offset() const { return offset * item_size(dtype); }

  // Whether the elements follow one another in row-major order, from any offset.
  bool is_dense() const;

  // The same elements under another shape, unless that takes a copy.
  std::optional<Layout> reshaped(const Shape& target) const;

  Layout broadcast(const Shape& target) const;
  Layout transposed(const Shape& axes) const;

  // The axes from the longest stride to the shortest, unless some repeat an element. Those of
  // extent 1 stay where they are.
  std::optional<Shape> memory_order() const;

  Layout sliced(std::int64_t axis, std::int64_t start, std::int64_t count, std::int64_t step) const;

  bool operator==(const Layout&) const = default;
};

}  // namespace reel::internal
