#pragma once

#include "reel/core/ops/operand.h"
#include "reel/core/tensor/tensor.h"

// The gradient by a complex tensor is that by its real part plus i times that by its imaginary
// part, so descent needs no conjugate.
namespace reel {

// From f32 parts complex64, and from f64 parts complex128. Not `complex`, which is std's.
Tensor make_complex(const TensorOrScalar& real, const TensorOrScalar& imag);
// magnitude * exp(i * angle).
Tensor polar(const Tensor& magnitude, const Tensor& angle);

// These take real tensors too.
Tensor real(const Tensor& z);
Tensor imag(const Tensor& z);
Tensor conj(const Tensor& z);
Tensor angle(const Tensor& z);

namespace internal {

// The complex dtype whose parts hold numbers of `dtype`, which is itself if it is complex.
constexpr DType complex_dtype(DType dtype) {
  return real_dtype(dtype) == DType::kF64 ? DType::kComplex128 : DType::kComplex64;
}

// `z` times the real `factor`, and 0 wherever `z` is 0.
Tensor stretched(const Tensor& z, const TensorOrScalar& factor);

// The square of `abs`, with no root taken.
Tensor squared_magnitude(const Tensor& z);

}  // namespace internal
}  // namespace reel
