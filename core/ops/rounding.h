#pragma once

#include "reel/core/ops/operand.h"
#include "reel/core/tensor/tensor.h"

namespace reel {

// Each keeps the dtype, and has gradient 0. `round` takes a half to the even neighbour.
Tensor floor(const Tensor& x);
Tensor ceil(const Tensor& x);
Tensor trunc(const Tensor& x);
Tensor round(const Tensor& x);

// NumPy's `a // b`, which rounds down for integers too.
Tensor floor_divide(const TensorOrScalar& a, const TensorOrScalar& b);

// `x` held between the bounds, with NaN kept. On a bound, `x` gets the whole gradient.
Tensor clip(const Tensor& x, const TensorOrScalar& low, const TensorOrScalar& high);

}  // namespace reel
