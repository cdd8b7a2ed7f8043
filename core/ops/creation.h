#pragma once

#include <optional>
#include <string_view>

#include "reel/core/tensor/scalar.h"
#include "reel/core/tensor/tensor.h"

namespace reel {

// With 0 everywhere, and with 1.
Tensor zeros(const Shape& shape, DType dtype = DType::kF32, Device device = default_device());
Tensor ones(const Shape& shape, DType dtype = DType::kF32, Device device = default_device());

// Without a dtype, a bool gives bool, an integer i32, a float f32 and a complex number complex64.
Tensor full(const Shape& shape, Scalar value, std::optional<DType> dtype = {},
            Device device = default_device());

// With the shape, dtype and device of `x`.
Tensor zeros_like(const Tensor& x);
Tensor ones_like(const Tensor& x);
Tensor full_like(const Tensor& x, Scalar value);

// start, start + step, ..., up to but not including stop. Without a dtype it is i32 if all are
// integers, and otherwise f32.
Tensor arange(Scalar stop, std::optional<DType> dtype = {}, Device device = default_device());
Tensor arange(Scalar start, Scalar stop, Scalar step = 1, std::optional<DType> dtype = {},
              Device device = default_device());

inline Tensor arange(Scalar start, Scalar stop, DType dtype, Device device = default_device()) {
  return arange(start, stop, 1, dtype, device);
}

// `count` evenly spaced values, of which the first is `start` and the last `stop`.
Tensor linspace(double start, double stop, std::int64_t count, DType dtype = DType::kF32,
                Device device = default_device());

namespace internal {

// A tensor of rank 0. Throws, in the name of `op`, if an integer dtype cannot hold the value.
Tensor constant(std::string_view op, Scalar value, DType dtype, Device device);

}  // namespace internal
}  // namespace reel
