#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <span>
#include <type_traits>
#include <vector>

#include "reel/core/base/counted.h"
#include "reel/core/tensor/device.h"
#include "reel/core/tensor/dtype.h"
#include "reel/core/tensor/shape.h"

namespace reel {

class Tensor;

namespace internal {

struct TensorData;
class Origin;
struct TensorAccess;

void copy_to_host(const Tensor& tensor, DType dtype, void* out, std::size_t count,
                  const char* caller);
Tensor copy_from_host(DType dtype, const void* values, std::size_t count, const Shape& shape,
                      Device device);

// A std::array, a built-in array, or a span of elements that are not const.
template <typename Array>
using ElementOf = std::remove_cvref_t<decltype(*std::data(std::declval<const Array&>()))>;
template <typename Array>
concept ElementArray =
    Element<ElementOf<Array>> && requires(const Array& values) { std::span(values); };
}  // namespace internal

// An immutable n-dimensional array. Copies are cheap, and share their elements.
class Tensor {
 public:
  // An undefined tensor, which can only be assigned to.
  Tensor() = default;
  Tensor(const Tensor&) = default;
  Tensor(Tensor&&) = default;
  ~Tensor() = default;
  // Only a named Tensor can be assigned to, since `x[0] = y` would change nothing. Use `scatter`.
  Tensor& operator=(const Tensor&) & = default;
  Tensor& operator=(Tensor&&) & = default;
  // False for one that was made with no arguments.
  bool defined() const { return static_cast<bool>(data_); }

  // The extent of each axis, the type of the elements, and where they live.
  const Shape& shape() const;
  DType dtype() const;
  Device device() const;

  // The number of axes, of elements, and of positions along one axis.
  std::int64_t rank() const { return static_cast<std::int64_t>(shape().size()); }
  std::int64_t size() const { return element_count(shape()); }
  std::int64_t size(std::int64_t axis) const;

  // A copy on `device`, through which gradients flow back, or the tensor itself if it is there.
  [[nodiscard]] Tensor to(Device device) const;

  // One position of the first axis, without that axis.
  Tensor operator[](std::int64_t index) const;
  Tensor operator[](std::floating_point auto index) const = delete;

  // Whether T is exactly the element type, as the three readers below require.
  template <Element T>
  bool is() const {
    return dtype() == dtype_of<T>;
  }

  // The value of a tensor that has one element.
  template <Element T>
  T item() const {
    T value;
    internal::copy_to_host(*this, dtype_of<T>, &value, 1, "item");
    return value;
  }

  // The elements in row-major order.
  template <Element T>
  std::vector<T> to_vector() const {
    // A vector<bool> packs its bits, so the bytes go through another vector.
    std::vector<std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T>> values(size());
    internal::copy_to_host(*this, dtype_of<T>, values.data(), values.size(), "to_vector");
    if constexpr (std::is_same_v<T, bool>) {
      return {values.begin(), values.end()};
    } else {
      return values;
    }
  }

  // Writes the elements to a span, vector or array of the same length.
  template <typename Range>
  void copy_to(Range&& out) const {
    internal::copy_to_host(*this, dtype_of<std::remove_pointer_t<decltype(std::data(out))>>,
                           std::data(out), std::size(out), "copy_to");
  }

 private:
  friend struct internal::TensorAccess;

  internal::Ref<internal::TensorData> data_;
  internal::Ref<internal::Origin> origin_;  // Where gradients flow to. Null without history.
  int output_ = 0;                          // Which of the origin's results this is.
};

// Writes the values as NumPy does, to at most the stream's precision, then the dtype and shape.
std::ostream& operator<<(std::ostream& out, const Tensor& tensor);

// A tensor of `shape` with a copy of `values`, taken in row-major order.
template <Element T>
Tensor tensor(std::span<const T> values, const Shape& shape, Device device = default_device()) {
  return internal::copy_from_host(dtype_of<T>, values.data(), values.size(), shape, device);
}
template <internal::ElementArray Array>
Tensor tensor(const Array& values, const Shape& shape, Device device = default_device()) {
  return tensor<internal::ElementOf<Array>>(std::span(values), shape, device);
}
template <Element T>
Tensor tensor(std::initializer_list<T> values, const Shape& shape,
              Device device = default_device()) {
  return tensor(std::span<const T>(values), shape, device);
}
template <Element T>
Tensor tensor(const std::vector<T>& values, const Shape& shape, Device device = default_device()) {
  if constexpr (std::is_same_v<T, bool>) {
    const std::vector<std::uint8_t> bytes(values.begin(), values.end());
    return internal::copy_from_host(DType::kBool, bytes.data(), bytes.size(), shape, device);
  } else {
    return tensor(std::span<const T>(values), shape, device);
  }
}

// The same with one axis.
template <Element T>
Tensor tensor(std::span<const T> values) {
  return tensor(values, {std::ssize(values)});
}
template <Element T>
Tensor tensor(std::initializer_list<T> values) {
  return tensor(values, {std::ssize(values)});
}
template <Element T>
Tensor tensor(const std::vector<T>& values) {
  return tensor(values, {std::ssize(values)});
}

template <internal::ElementArray Array>
Tensor tensor(const Array& values) {
  return tensor(values, {std::ssize(values)});
}

// A matrix from its rows.
template <Element T, std::size_t kWidth>
  requires(!is_complex(dtype_of<T>))
Tensor tensor(std::initializer_list<T[kWidth]> rows) {
  return internal::copy_from_host(dtype_of<T>, rows.begin(), rows.size() * kWidth,
                                  {std::ssize(rows), kWidth}, default_device());
}

// A tensor of rank 0, with the dtype of `value`.
template <Element T>
Tensor scalar(T value, Device device = default_device()) {
  return internal::copy_from_host(dtype_of<T>, &value, 1, {}, device);
}

}  // namespace reel
