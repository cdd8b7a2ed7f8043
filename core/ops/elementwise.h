#pragma once

#include <string_view>
#include <utility>

#include "reel/core/op.h"
#include "reel/core/ops/operand.h"

// What the families of elementwise ops share.
namespace reel::internal {

// An op whose inputs and result have one dtype.
OpSpec elementwise(std::string_view name, int arity, Domain domain);

// Both as tensors. A number becomes one of rank 0, and `op` is named if it does not fit.
std::pair<Tensor, Tensor> as_tensors(const Op& op, const TensorOrScalar& a,
                                     const TensorOrScalar& b);

Tensor apply_binary(const Op& op, const TensorOrScalar& a, const TensorOrScalar& b);

}  // namespace reel::internal
