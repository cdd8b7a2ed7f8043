#pragma once

#include <string>
#include <vector>

#include "reel/autograd/leaves.h"
#include "reel/graph/graph.h"
#include "reel/graph/trace/probing.h"

namespace reel::internal {

// `trace`, for a function of flat lists. `examples` are sizes at which it is known to work.
ProbedGraph trace_named(const FlatFunction& f, const std::vector<TensorSpec>& inputs,
                        const std::vector<std::string>& output_names, const Sizes& examples = {});

// The trace of `f`, which takes the inputs of `graph`, with the dimensions in `sizes` fixed.
Graph retrace(const Graph& graph, const Sizes& sizes, const FlatFunction& f);

// That, for a call of the graph itself.
Graph retrace(const Graph& graph, const Sizes& sizes);

}  // namespace reel::internal
