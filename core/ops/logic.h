#pragma once

#include "reel/core/ops/operand.h"
#include "reel/core/tensor.h"

// Comparison, selection and conversion: elementwise, with broadcasting.
namespace reel {

// Each gives a bool tensor.
Tensor operator==(const TensorOrScalar& a, const TensorOrScalar& b);
Tensor operator!=(const TensorOrScalar& a, const TensorOrScalar& b);
Tensor operator<(const TensorOrScalar& a, const TensorOrScalar& b);
Tensor operator<=(const TensorOrScalar& a, const TensorOrScalar& b);
Tensor operator>(const TensorOrScalar& a, const TensorOrScalar& b);
Tensor operator>=(const TensorOrScalar& a, const TensorOrScalar& b);

// Anything but zero counts as true.
Tensor logical_and(const Tensor& a, const Tensor& b);
Tensor logical_or(const Tensor& a, const Tensor& b);
Tensor logical_not(const Tensor& x);

// `a` where the bool `condition` holds, and `b` elsewhere.
Tensor where(const Tensor& condition, const TensorOrScalar& a, const TensorOrScalar& b);

// Integers wrap. A float becomes an integer by truncating and saturating, and NaN becomes 0.
// Anything but zero becomes true.
Tensor cast(const Tensor& x, DType dtype);

}  // namespace reel
