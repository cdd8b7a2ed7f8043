#include "reel/graph/trace/retrace.h"

#include "reel/core/base/map_each.h"
#include "reel/graph/trace/trace.h"

namespace reel::internal {

Graph retrace(const Graph& graph, const Sizes& sizes, const ApplyOp& apply) {
  const std::vector<TensorSpec> inputs = with_sizes(graph.inputs(), sizes);
  const auto run = [&](const Leaves& arguments) {
    return leaves_of(interpret(data_of(graph), arguments.tensors, apply));
  };
  return trace_graph(run, inputs.size(), inputs, map_each(data_of(graph).outputs, &Port::name));
}

}  // namespace reel::internal
