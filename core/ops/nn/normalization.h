#pragma once

#include <cstdint>
#include <optional>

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

// Divides the last axis by its root mean square, and then applies `weight` if it is given. Unless
// given, epsilon is the machine epsilon of f32, or of f64 for an f64 input.
Tensor rms_norm(const Tensor& x, const Tensor& weight = {}, std::optional<double> epsilon = {});

// For `normalize`.
struct NormalizeOptions {
  std::int64_t axis = 1;
  double order = 2;        // As in `norm`.
  double epsilon = 1e-12;  // The least that it divides by.
};

// Divides `x` by its norm along an axis.
Tensor normalize(const Tensor& x, const NormalizeOptions& options = {});

// The cosine of the angle between the vectors along `axis` of two tensors, which broadcast. A norm
// below epsilon counts as epsilon.
Tensor cosine_similarity(const Tensor& a, const Tensor& b, std::int64_t axis = 1,
                         double epsilon = 1e-8);

}  // namespace reel
