#pragma once

#include "reel/core/ops/operand.h"
#include "reel/core/tensor/tensor.h"

// Comparison and selection: elementwise, with broadcasting.
namespace reel {

// Each gives a bool tensor.
Tensor operator==(const TensorOrScalar& a, const TensorOrScalar& b);
Tensor operator!=(const TensorOrScalar& a, const TensorOrScalar& b);
Tensor operator<(const TensorOrScalar& a, const TensorOrScalar& b);
Tensor operator<=(const TensorOrScalar& a, const TensorOrScalar& b);
Tensor operator>(const TensorOrScalar& a, const TensorOrScalar& b);
Tensor operator>=(const TensorOrScalar& a, const TensorOrScalar& b);

// On the bits of integers, or on bools.
Tensor operator&(const TensorOrScalar& a, const TensorOrScalar& b);
Tensor operator|(const TensorOrScalar& a, const TensorOrScalar& b);
Tensor operator^(const TensorOrScalar& a, const TensorOrScalar& b);
Tensor operator~(const Tensor& x);

// Anything but zero counts as true.
Tensor logical_and(const Tensor& a, const Tensor& b);
Tensor logical_or(const Tensor& a, const Tensor& b);
Tensor logical_xor(const Tensor& a, const Tensor& b);
Tensor logical_not(const Tensor& x);
inline Tensor operator!(const Tensor& x) { return logical_not(x); }

// These take every dtype.
Tensor isnan(const Tensor& x);
Tensor isinf(const Tensor& x);
Tensor isfinite(const Tensor& x);

// Where |a - b| <= absolute + relative * |b|, and whether that is everywhere. NaN is close to
// nothing.
Tensor isclose(const Tensor& a, const Tensor& b, double relative = 1e-5, double absolute = 1e-8);
bool allclose(const Tensor& a, const Tensor& b, double relative = 1e-5, double absolute = 1e-8);

// `a` where the bool `condition` holds, and `b` elsewhere.
Tensor where(const Tensor& condition, const TensorOrScalar& a, const TensorOrScalar& b);

}  // namespace reel
