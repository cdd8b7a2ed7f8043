#pragma once

#include "reel/core/ir/function.h"

namespace reel::internal::onnx {

// The same computation, with ops added wherever an ONNX operator would otherwise differ from
// Reel's: for NaN, for a number out of range, and for a division that traps.
Function with_guards(const Function& graph);

}  // namespace reel::internal::onnx
