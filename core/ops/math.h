#pragma once

#include "reel/core/tensor.h"

// Elementwise functions of floating-point tensors. Each keeps NaN.
namespace reel {

Tensor exp(const Tensor& x);
Tensor log(const Tensor& x);
Tensor sqrt(const Tensor& x);
Tensor rsqrt(const Tensor& x);
Tensor tanh(const Tensor& x);
Tensor erf(const Tensor& x);

Tensor sigmoid(const Tensor& x);
Tensor silu(const Tensor& x);

// Takes integers too.
Tensor relu(const Tensor& x);

// The exact form: x times the standard normal distribution function of x.
Tensor gelu(const Tensor& x);

}  // namespace reel
