#pragma once

#include "reel/core/ir/function.h"

namespace reel::internal::onnx {

// The same computation, with each op that ONNX lacks replaced by a formula where there is one.
Function with_formulas(const Function& graph);

}  // namespace reel::internal::onnx
