#pragma once

#include "reel/core/tensor/tensor.h"

// Elementwise, with PyTorch's definitions and defaults. Each keeps NaN.
namespace reel {

// Takes integers too.
Tensor relu(const Tensor& x);

Tensor relu6(const Tensor& x);
Tensor sigmoid(const Tensor& x);
Tensor log_sigmoid(const Tensor& x);
Tensor softplus(const Tensor& x);
Tensor silu(const Tensor& x);
Tensor mish(const Tensor& x);
Tensor selu(const Tensor& x);
Tensor hardsigmoid(const Tensor& x);
Tensor hardswish(const Tensor& x);

// The exact form, x times the standard normal distribution function of x, and its approximation.
Tensor gelu(const Tensor& x);
Tensor gelu_tanh(const Tensor& x);

// The defaults, 0.01 and 1, are overloads so that these too can be passed by name.
Tensor leaky_relu(const Tensor& x);
Tensor leaky_relu(const Tensor& x, double negative_slope);
Tensor elu(const Tensor& x);
Tensor elu(const Tensor& x, double alpha);

}  // namespace reel
