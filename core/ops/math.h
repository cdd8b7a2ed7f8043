#pragma once

#include "reel/core/ops/operand.h"
#include "reel/core/tensor/tensor.h"

// Elementwise functions of floating-point tensors. Each keeps NaN.
namespace reel {

// These four take complex tensors too, and give the principal value.
Tensor exp(const Tensor& x);
Tensor log(const Tensor& x);
Tensor sqrt(const Tensor& x);
Tensor rsqrt(const Tensor& x);

// exp(x) - 1 and log(1 + x), which keep their digits near 0.
Tensor expm1(const Tensor& x);
Tensor log1p(const Tensor& x);

Tensor exp2(const Tensor& x);
Tensor log2(const Tensor& x);
Tensor log10(const Tensor& x);
Tensor erf(const Tensor& x);

// log(exp(a) + exp(b)), without overflow.
Tensor logaddexp(const TensorOrScalar& a, const TensorOrScalar& b);

}  // namespace reel
