#pragma once

#include "reel/core/tensor/tensor.h"

namespace reel::internal {

// A tensor from a user's file in the dtype of a graph's input, since NumPy saves f64 and i64 unless
// it is told otherwise. Floats may round. Throws if anything else would change.
Tensor as_input(const Tensor& given, DType dtype);

}  // namespace reel::internal
