#pragma once

#include <span>

#include "reel/core/ir/op.h"

namespace reel::internal {

// Computes an op on complex tensors from real ops on their parts. So the only kernels that meet a
// complex number are those of `real`, `imag` and `make_complex`, and of ops that take any dtype.
using ComplexRule = Tensors (*)(const Op& op, const Attributes& attributes,
                                std::span<const Tensor> inputs);

// Null for an op that takes real numbers only.
ComplexRule complex_rule(const Op& op);

}  // namespace reel::internal
