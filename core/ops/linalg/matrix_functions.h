#pragma once

#include "reel/core/tensor/tensor.h"

// Functions of the matrices in the last two axes of a tensor, and the cross product.
namespace reel::linalg {

enum class MatrixNorm : std::uint8_t {
  kFrobenius,  // The length of all the elements as one vector.
  kNuclear,    // The sum of the singular values.
};

Tensor matrix_norm(const Tensor& a, MatrixNorm kind = MatrixNorm::kFrobenius,
                   bool keepdims = false);

// An `order` of 1 gives the largest sum of magnitudes in a column, infinity that in a row, and 2
// the largest singular value. Their negatives give the smallest.
Tensor matrix_norm(const Tensor& a, double order, bool keepdims = false);

// A square matrix times itself. A negative `exponent` takes the inverse first.
Tensor matrix_power(const Tensor& a, std::int64_t exponent);

// The sum of `matrix_power(a, k) / k!` over all k from 0.
Tensor matrix_exp(const Tensor& a);

// Of the vectors of three elements along `axis`. The other axes broadcast.
Tensor cross(const Tensor& a, const Tensor& b, std::int64_t axis = -1);

}  // namespace reel::linalg
