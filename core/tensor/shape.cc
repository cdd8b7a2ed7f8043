#include "reel/core/tensor/shape.h"

#include <algorithm>
#include <numeric>
#include <ostream>

#include "reel/core/base/fail.h"

namespace reel {
namespace {

using internal::fail;

// Extents of zero are passed over in the overflow check, so that strides cannot overflow either.
std::optional<std::int64_t> checked_product(const Shape& shape, std::int64_t unit) {
  bool empty = false;
  for (const std::int64_t extent : shape) {
    if (extent == 0) {
      empty = true;
    } else if (extent < 0 || __builtin_mul_overflow(unit, extent, &unit)) {
      return std::nullopt;
    }
  }
  return empty ? 0 : unit;
}

std::int64_t product_or_fail(const Shape& shape, std::int64_t unit) {
  if (const auto product = checked_product(shape, unit)) return *product;
  const bool negative = std::ranges::min(shape) < 0;
  fail(ErrorKind::kShape, "shape ", shape, negative ? " has a negative extent" : " is too large");
}

}  // namespace

std::ostream& operator<<(std::ostream& out, const Shape& shape) {
  out << '[';
  for (std::size_t i = 0; i < shape.size(); ++i) out << (i > 0 ? "," : "") << shape[i];
  return out << ']';
}

std::int64_t element_count(const Shape& shape) { return product_or_fail(shape, 1); }

std::int64_t byte_count(const Shape& shape, DType dtype) {
  return product_or_fail(shape, item_size(dtype));
}

Strides row_major_strides(const Shape& shape) {
  element_count(shape);
  return internal::dense_strides(shape);
}

Shape broadcast_shapes(const Shape& a, const Shape& b) {
  if (auto shape = internal::try_broadcast(a, b)) return *std::move(shape);
  fail(ErrorKind::kNotBroadcastable, "broadcast_shapes: cannot broadcast ", a, " with ", b);
}

Strides broadcast_strides(const Shape& shape, const Shape& target) {
  if (!internal::broadcasts_to(shape, target)) {
    fail(ErrorKind::kNotBroadcastable, "broadcast_strides: cannot broadcast ", shape, " to ",
         target);
  }
  return internal::stretch_strides(shape, row_major_strides(shape), target);
}

Shape unravel_index(std::int64_t flat_index, const Shape& shape) {
  if (flat_index < 0 || flat_index >= element_count(shape)) {
    fail(ErrorKind::kIndex, "unravel_index: ", flat_index, " is out of range for shape ", shape);
  }
  Shape index = shape;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    index[axis] = flat_index % shape[axis];
    flat_index /= shape[axis];
  }
  return index;
}

std::int64_t element_offset(const Shape& index, const Strides& strides) {
  if (index.size() != strides.size()) {
    fail(ErrorKind::kShape, "element_offset: index ", index, " and strides ", strides,
         " differ in rank");
  }
  return std::inner_product(index.begin(), index.end(), strides.begin(), std::int64_t{0});
}

Shape flatten_shape(const Shape& shape, std::int64_t first, std::int64_t last) {
  if (shape.empty()) return flatten_shape({1}, first, last);
  const auto* from = shape.begin() + internal::resolve_axis("flatten", first, shape.size());
  const auto* to = shape.begin() + internal::resolve_axis("flatten", last, shape.size()) + 1;
  if (from >= to) fail(ErrorKind::kShape, "flatten: axis ", first, " comes after axis ", last);
  Shape flat(shape.begin(), from);
  flat.push_back(element_count(Shape(from, to)));
  flat.append(to, shape.end());
  return flat;
}

bool can_reshape(const Shape& shape, const Shape& target) {
  const auto count = checked_product(shape, 1);
  return count && internal::resolve_reshape(*count, target);
}

Fans fans(const Shape& weight) {
  if (weight.empty()) fail(ErrorKind::kShape, "fans: a weight needs at least one axis");
  element_count(weight);
  if (weight.size() == 1) return {.in = 1, .out = weight[0]};
  const std::int64_t kernel = element_count(Shape(weight.begin() + 2, weight.end()));
  return {.in = weight[1] * kernel, .out = weight[0] * kernel};
}

namespace internal {

Shape sub_shape(const Shape& shape, std::int64_t first, std::int64_t last) {
  return {shape.begin() + first, shape.begin() + last};
}

Shape joined(std::initializer_list<Shape> parts) {
  Shape whole;
  for (const Shape& part : parts) whole.append(part.begin(), part.end());
  return whole;
}

Shape with_extent(Shape shape, std::int64_t axis, std::int64_t extent) {
  shape[axis] = extent;
  return shape;
}

std::optional<Shape> try_broadcast(const Shape& a, const Shape& b) {
  if (a.size() < b.size()) return try_broadcast(b, a);
  Shape result = a;
  std::int64_t* extent = result.end() - b.size();
  for (const std::int64_t other : b) {
    if (*extent == 1) *extent = other;
    if (other != *extent && other != 1) return std::nullopt;
    ++extent;
  }
  return result;
}

bool broadcasts_to(const Shape& shape, const Shape& target) {
  return try_broadcast(shape, target) == target;
}

Strides stretch_strides(const Shape& shape, const Strides& strides, const Shape& target) {
  Strides stretched = repeated(target.size(), 0);
  const std::size_t added = target.size() - shape.size();
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == target[added + axis]) stretched[added + axis] = strides[axis];
  }
  return stretched;
}

std::optional<Shape> resolve_reshape(std::int64_t count, Shape target) {
  if (auto* unknown = std::ranges::find(target, -1); unknown != target.end()) {
    *unknown = 1;
    const auto known = checked_product(target, 1);
    if (!known || *known == 0) return std::nullopt;
    *unknown = count / *known;
  }
  if (checked_product(target, 1) != count) return std::nullopt;
  return target;
}

std::int64_t resolve_axis(std::string_view op, std::int64_t axis, std::size_t rank) {
  const auto count = static_cast<std::int64_t>(rank);
  if (axis < -count || axis >= count) {
    fail(ErrorKind::kShape, op, ": axis ", axis, " is out of range for rank ", rank);
  }
  return axis < 0 ? axis + count : axis;
}

Shape resolve_axes(std::string_view op, const Axes& axes, std::size_t rank) {
  Shape resolved;
  for (const std::int64_t axis : axes) resolved.push_back(resolve_axis(op, axis, rank));
  std::ranges::sort(resolved);
  if (const auto* twice = std::ranges::adjacent_find(resolved); twice != resolved.end()) {
    fail(ErrorKind::kShape, op, ": axis ", *twice, " is named twice");
  }
  return resolved;
}

Shape all_axes(std::size_t rank) {
  Shape axes = repeated(rank, 0);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

}  // namespace internal
}  // namespace reel
