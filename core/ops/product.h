#pragma once

#include "reel/core/tensor.h"

namespace reel {

// NumPy's matmul: the last two axes multiply as matrices, the others broadcast, and an operand
// with one axis is a row on the left or a column on the right.
Tensor matmul(const Tensor& a, const Tensor& b);

// `x` times the transpose of `weight`, which is laid out `[out, in]`, plus `bias` if there is one.
Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias = {});

namespace internal {

// The primitive: both operands have the same leading axes, and either may be read transposed.
Tensor product(const Tensor& a, bool transpose_a, const Tensor& b, bool transpose_b);

// Whether a product can add it on the way out: it has whole rows, which broadcast to the result.
bool is_row_addend(const Shape& addend, const Shape& result);

}  // namespace internal
}  // namespace reel
