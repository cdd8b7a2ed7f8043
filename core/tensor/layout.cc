#include "reel/core/tensor/layout.h"

#include <cstdlib>
#include <ostream>

namespace reel {

std::ostream& operator<<(std::ostream& out, const TensorType& type) {
  return out << type.dtype << type.shape;
}

namespace internal {

bool Layout::is_dense() const {
  std::int64_t expected = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] != 1 && strides[axis] != expected) return count() == 0;
    expected *= shape[axis];
  }
  return true;
}

std::optional<Layout> Layout::reshaped(const Shape& target) const {
  Layout result{{dtype, target}, row_major_strides(target), offset};
  if (is_dense()) return result;

  // From the back, a run of source axes that step evenly can be cut into any target axes.
  std::size_t source = shape.size();
  std::int64_t run_length = 1;
  std::int64_t run_stride = 1;
  for (std::size_t axis = target.size(); axis-- > 0;) {
    while (run_length % target[axis] != 0) {
      if (shape[--source] == 1) continue;
      if (run_length == 1) run_stride = strides[source];
      if (strides[source] != run_stride * run_length) return std::nullopt;
      run_length *= shape[source];
    }
    result.strides[axis] = run_stride;
    run_stride *= target[axis];
    run_length /= target[axis];
  }
  return result;
}

Layout Layout::broadcast(const Shape& target) const {
  return {{dtype, target}, stretch_strides(shape, strides, target), offset};
}

Layout Layout::transposed(const Shape& axes) const {
  Layout result = *this;
  for (std::int64_t i = 0; i < std::ssize(axes); ++i) {
    result.shape[i] = shape[axes[i]];
    result.strides[i] = strides[axes[i]];
  }
  return result;
}

std::optional<Shape> Layout::memory_order() const {
  Shape order = all_axes(shape.size());
  for (std::int64_t i = 0; i < std::ssize(order); ++i) {
    if (shape[i] == 1) continue;
    if (strides[i] == 0) return std::nullopt;
    for (std::int64_t j = 0; j < i; ++j) {
      if (shape[j] != 1 && std::abs(strides[order[j]]) < std::abs(strides[order[i]]))
        std::swap(order[i], order[j]);
    }
  }
  return order;
}

Layout Layout::sliced(std::int64_t axis, std::int64_t start, std::int64_t count,
                      std::int64_t step) const {
  Layout result = *this;
  result.shape[axis] = count;
  if (result.count() > 0) result.offset += start * strides[axis];
  if (count > 1) result.strides[axis] *= step;
  return result;
}

}  // namespace internal
}  // namespace reel
