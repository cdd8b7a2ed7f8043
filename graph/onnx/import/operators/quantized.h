#pragma once

#include "reel/graph/onnx/import/operators.h"

namespace reel::internal::onnx {

// What DynamicQuantizeLinear gives: `x` as u8, its scale and its zero point.
Outputs quantized_by_range(const Tensor& x);

}  // namespace reel::internal::onnx
