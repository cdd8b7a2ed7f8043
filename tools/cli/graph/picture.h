#pragma once

#include <string>

#include "reel/core/ir/function.h"

namespace reel::cli {

// The graph in Graphviz's DOT, with a frame around each module. It has a box for each op, or if the
// graph has been optimised and `is_fused`, for each kernel.
std::string picture_of(const internal::Function& graph, bool is_fused);

}  // namespace reel::cli
