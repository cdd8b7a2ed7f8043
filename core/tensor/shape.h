#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <optional>
#include <string_view>
#include <vector>

#include "reel/core/base/small_vector.h"
#include "reel/core/tensor/dtype.h"

namespace reel {

// A short list of integers, one to an axis, with the common members of a std::vector.
class Shape : public internal::SmallVector<std::int64_t, 4> {
 public:
  using SmallVector::SmallVector;
  // Write `Shape{2, 3}`. A vector would take these for a length and a value.
  explicit Shape(std::integral auto extent) = delete;
  Shape(std::integral auto first, std::integral auto second) = delete;
  template <std::integral Integer>
  Shape(const std::vector<Integer>& extents) : SmallVector(extents.begin(), extents.end()) {}

  // A negative axis counts from the end. As in a vector, the range is not checked.
  std::int64_t& operator[](std::int64_t axis) { return axis < 0 ? end()[axis] : begin()[axis]; }
  const std::int64_t& operator[](std::int64_t axis) const {
    return axis < 0 ? end()[axis] : begin()[axis];
  }

  friend bool operator==(const Shape& a, const Shape& b) {
    return static_cast<const SmallVector&>(a) == static_cast<const SmallVector&>(b);
  }
};

// The distance in elements between neighbours along each axis.
using Strides = Shape;

// Writes "[2,3]".
std::ostream& operator<<(std::ostream& out, const Shape& shape);

// One axis or several: `1`, `{0, -1}` or a vector. Negative axes count from the end.
class Axes {
 public:
  Axes(std::integral auto axis) : axes_{static_cast<std::int64_t>(axis)} {}
  Axes(bool keepdims) = delete;
  Axes(std::initializer_list<std::int64_t> axes) : axes_(axes) {}
  template <std::integral Integer>
  Axes(const std::vector<Integer>& axes) : axes_(axes) {}
  Axes(Shape axes) : axes_(std::move(axes)) {}

  // As they were given.
  const std::int64_t* begin() const { return axes_.begin(); }
  const std::int64_t* end() const { return axes_.end(); }
  std::size_t size() const { return axes_.size(); }

 private:
  Shape axes_;
};

// How many elements and bytes a tensor has. Both throw kShape for a negative extent, or a result
// that overflows.
std::int64_t element_count(const Shape& shape);
std::int64_t byte_count(const Shape& shape, DType dtype);

// Those of a dense tensor whose last axis varies fastest.
Strides row_major_strides(const Shape& shape);

// The shape that `a` and `b` broadcast to. Throws kNotBroadcastable.
Shape broadcast_shapes(const Shape& a, const Shape& b);

// The strides that read a row-major `shape` as `target`: 0 on each stretched or added axis.
Strides broadcast_strides(const Shape& shape, const Shape& target);

// The index along each axis of element number `flat_index`, counted in row-major order.
Shape unravel_index(std::int64_t flat_index, const Shape& shape);

// How many elements from the start the element at `index` lies.
std::int64_t element_offset(const Shape& index, const Strides& strides);

// `shape` with the axes from `first` to `last`, both included, merged into one.
Shape flatten_shape(const Shape& shape, std::int64_t first = 0, std::int64_t last = -1);

// Whether `reshape` accepts `target`, in which one extent may be -1, for a tensor of `shape`.
bool can_reshape(const Shape& shape, const Shape& target);

// The inputs to one unit and the outputs from one, for a weight laid out `[out, in, kernel...]`.
struct Fans {
  std::int64_t in;
  std::int64_t out;
};
Fans fans(const Shape& weight);

namespace internal {

constexpr std::int64_t divide_up(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }

// `row_major_strides` for a shape that is known to be sound.
inline Strides dense_strides(const Shape& shape) {
  Strides strides = shape;
  std::int64_t stride = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = stride;
    if (shape[axis] > 0) stride *= shape[axis];
  }
  return strides;
}

// `count` times `value`.
inline Shape repeated(std::size_t count, std::int64_t value) {
  Shape shape;
  shape.resize(count, value);
  return shape;
}

// The extents from axis `first` up to `last`, and those of several lists in turn.
Shape sub_shape(const Shape& shape, std::int64_t first, std::int64_t last);
Shape joined(std::initializer_list<Shape> parts);

// `shape` with another extent along `axis`.
Shape with_extent(Shape shape, std::int64_t axis, std::int64_t extent);

std::optional<Shape> try_broadcast(const Shape& a, const Shape& b);
bool broadcasts_to(const Shape& shape, const Shape& target);

// The strides that read a strided `shape` as `target`, to which it must broadcast.
Strides stretch_strides(const Shape& shape, const Strides& strides, const Shape& target);

// `target` with its -1 filled in, if it then has `count` elements.
std::optional<Shape> resolve_reshape(std::int64_t count, Shape target);

// `axis` counted from the front. Throws kShape, in the name of `op`, if it is out of range.
std::int64_t resolve_axis(std::string_view op, std::int64_t axis, std::size_t rank);

// The same for several, sorted. None may be repeated.
Shape resolve_axes(std::string_view op, const Axes& axes, std::size_t rank);

// 0, 1, ..., rank - 1, and the same from `first` on.
Shape all_axes(std::size_t rank);
inline Shape axes_from(std::int64_t first, std::int64_t rank) {
  return sub_shape(all_axes(rank), first, rank);
}

}  // namespace internal
}  // namespace reel
