#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <type_traits>
#include <utility>

#include "reel/core/tensor/tensor.h"

// Tensors that share their elements with code outside Reel.
namespace reel {
namespace internal {

Tensor borrow_buffer(DType dtype, const void* data, const Shape& shape,
                     std::function<void()> release);

// Where the elements of a tensor are, for as long as it lives. Each lies within `extent` elements
// of `base`, and the first of them `offset` elements from it.
struct HostElements {
  const void* base;
  std::int64_t extent;
  std::int64_t offset;
  Strides strides;
};
HostElements host_elements(const Tensor& tensor, DType dtype, const char* caller);

// A tensor whose elements `fill` writes, in row-major order.
Tensor make_filled(DType dtype, const Shape& shape, const std::function<void(void*)>& fill,
                   Device device = default_device());

}  // namespace internal

// A tensor on the CPU, over your own row-major buffer, with no copy. Reel never writes the buffer,
// and neither may you until `deleter(data)` is called, by whichever thread drops the last tensor
// that views it. If this throws, the buffer is still yours.
template <typename T, std::invocable<T*> Deleter>
  requires Element<std::remove_const_t<T>>
Tensor from_buffer(T* data, const Shape& shape, Deleter deleter) {
  return internal::borrow_buffer(dtype_of<std::remove_const_t<T>>, data, shape,
                                 [data, deleter = std::move(deleter)]() mutable { deleter(data); });
}

// The same for a buffer that outlives every such tensor.
template <Element T>
Tensor from_buffer(const T* data, const Shape& shape) {
  return from_buffer(data, shape, [](const T*) {});
}

}  // namespace reel
