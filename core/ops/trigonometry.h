#pragma once

#include "reel/core/ops/operand.h"
#include "reel/core/tensor/tensor.h"

// Elementwise functions of real floating-point tensors, with angles in radians.
namespace reel {

Tensor sin(const Tensor& x);
Tensor cos(const Tensor& x);
Tensor tan(const Tensor& x);
Tensor asin(const Tensor& x);
Tensor acos(const Tensor& x);
Tensor atan(const Tensor& x);

Tensor sinh(const Tensor& x);
Tensor cosh(const Tensor& x);
Tensor tanh(const Tensor& x);
Tensor asinh(const Tensor& x);
Tensor acosh(const Tensor& x);
Tensor atanh(const Tensor& x);

// The angle and the length of the vector (x, y). At the origin both have gradient 0.
Tensor atan2(const TensorOrScalar& y, const TensorOrScalar& x);
Tensor hypot(const TensorOrScalar& x, const TensorOrScalar& y);

}  // namespace reel
