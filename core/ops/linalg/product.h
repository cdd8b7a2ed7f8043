#pragma once

#include "reel/core/tensor/tensor.h"

namespace reel {

// NumPy's matmul: the last two axes multiply as matrices, the others broadcast, and an operand
// with one axis is a row on the left or a column on the right.
Tensor matmul(const Tensor& a, const Tensor& b);

// `x` times the transpose of `weight`, which is laid out `[out, in]`, plus `bias` if there is one.
Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias = {});

// NumPy's dot: the last axis of `a` against the last but one of `b`, or its only one.
Tensor dot(const Tensor& a, const Tensor& b);

// Each element of `a` times each of `b`, as a matrix.
Tensor outer(const Tensor& a, const Tensor& b);

// Sums the products over the last `count` axes of `a` and the first of `b`, or over the given pairs
// of axes. The result has the other axes of `a`, and then those of `b`.
Tensor tensordot(const Tensor& a, const Tensor& b, std::int64_t count = 2);
Tensor tensordot(const Tensor& a, const Tensor& b, const Axes& axes_of_a, const Axes& axes_of_b);

namespace internal {

// The dtype of two factors, which must agree and be one of numbers. Throws in the name of `name`.
DType product_dtype(std::string_view name, const Tensor& a, const Tensor& b);

// What becomes of each axis of a factor. Shared and summed axes pair with the other's in order.
struct AxisRoles {
  Shape shared;
  Shape free;
  Shape summed;
};

// One product, whose axes are the shared ones, the free ones of `a`, and the free ones of `b`.
Tensor contract(const Tensor& a, const AxisRoles& of_a, const Tensor& b, const AxisRoles& of_b);

// The primitive: both operands have the same leading axes, and either may be read transposed.
Tensor product(const Tensor& a, bool transpose_a, const Tensor& b, bool transpose_b);

}  // namespace internal
}  // namespace reel
