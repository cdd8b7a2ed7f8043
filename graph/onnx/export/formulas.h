#pragma once

#include "reel/graph/graph.h"

namespace reel::internal::onnx {

// The same computation, with each op that ONNX lacks replaced by a formula where there is one.
Graph with_formulas(Graph graph);

}  // namespace reel::internal::onnx
