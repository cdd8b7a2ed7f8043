#pragma once

#include "reel/core/tensor/generator.h"
#include "reel/core/tensor/tensor.h"

// Random real numbers. Each takes one draw, from the thread's Generator or from the one given.
namespace reel {

// Uniform on [0, 1).
Tensor rand(const Shape& shape, DType dtype = DType::kF32, Device device = default_device());
Tensor rand(const Shape& shape, const Generator& generator, DType dtype = DType::kF32,
            Device device = default_device());

// Normal, with mean 0 and variance 1.
Tensor randn(const Shape& shape, DType dtype = DType::kF32, Device device = default_device());
Tensor randn(const Shape& shape, const Generator& generator, DType dtype = DType::kF32,
             Device device = default_device());

// With the shape, dtype and device of `x`.
inline Tensor rand_like(const Tensor& x) { return rand(x.shape(), x.dtype(), x.device()); }
inline Tensor randn_like(const Tensor& x) { return randn(x.shape(), x.dtype(), x.device()); }

}  // namespace reel
