#pragma once

#include "reel/graph/graph.h"

namespace reel::internal::onnx {

// The same computation, with ops added wherever an ONNX operator would otherwise differ from
// Reel's: for NaN, for a number out of range, and for a division that traps.
Graph with_guards(const Graph& graph);

}  // namespace reel::internal::onnx
