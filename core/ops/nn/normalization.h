#pragma once

#include <cstdint>

#include "reel/core/tensor/tensor.h"

namespace reel {

// A slice that is all -inf gives NaN.
Tensor softmax(const Tensor& x, std::int64_t axis);
Tensor log_softmax(const Tensor& x, std::int64_t axis);
inline Tensor softmax(const Tensor& x) { return softmax(x, -1); }
inline Tensor log_softmax(const Tensor& x) { return log_softmax(x, -1); }

// Gives the last axis mean 0 and variance 1, then applies `weight` and `bias` where given. Each has
// one element to a position of that axis.
Tensor layer_norm(const Tensor& x, const Tensor& weight = {}, const Tensor& bias = {},
                  double epsilon = 1e-5);

}  // namespace reel
