#pragma once

#include <cstdint>

#include "reel/core/tensor/tensor.h"

// Diagonals and triangles. Offset 0 is the main diagonal, and those above it count up.
namespace reel {

// Ones on a diagonal, and zeros elsewhere.
Tensor eye(std::int64_t size, DType dtype = DType::kF32, Device device = default_device());
Tensor eye(std::int64_t rows, std::int64_t columns, std::int64_t offset = 0,
           DType dtype = DType::kF32, Device device = default_device());

// Zeros above a diagonal, or below it, in the last two axes.
Tensor tril(const Tensor& x, std::int64_t offset = 0);
Tensor triu(const Tensor& x, std::int64_t offset = 0);

// A diagonal of two axes, which go. It becomes the last axis.
Tensor diagonal(const Tensor& x, std::int64_t offset = 0, std::int64_t row_axis = 0,
                std::int64_t column_axis = 1);

// A diagonal of a matrix, or the square matrix that has a vector as that diagonal.
Tensor diag(const Tensor& x, std::int64_t offset = 0);

}  // namespace reel
