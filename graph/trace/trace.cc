#include "reel/graph/trace/trace.h"

#include <algorithm>

#include "reel/core/base/map_each.h"
#include "reel/graph/dimensions.h"
#include "reel/graph/names.h"
#include "reel/graph/trace/named_trace.h"
#include "reel/graph/trace/tracer.h"

namespace reel::internal {

ProbedGraph trace_named(const FlatFunction& f, const std::vector<TensorSpec>& inputs,
                        const std::vector<std::string>& output_names, const Sizes& examples) {
  std::vector<std::string> names;
  for (const TensorSpec& input : inputs) {
    for (const Extent& extent : input.shape) {
      if (extent.name.empty() || std::ranges::count(names, extent.name) > 0) continue;
      check_dimension_name(extent.name);
      names.push_back(extent.name);
    }
  }
  const auto trace_at = [&](const Sizes& sizes) {
    const auto type_of_spec = [](const TensorSpec& input) {
      return ArgumentType{{input.dtype, map_each(input.shape, &Extent::size)}, input.device};
    };
    return trace_function(f, {}, map_each(with_sizes(inputs, sizes), type_of_spec)).graph;
  };
  ProbedGraph traced = probe_dimensions(trace_at, names, examples);
  assign_names(traced.graph, map_each(inputs, &TensorSpec::name), output_names);
  return traced;
}

Graph trace_graph(const FlatFunction& f, std::size_t arity, const std::vector<TensorSpec>& inputs,
                  const std::vector<std::string>& output_names) {
  if (inputs.size() != arity) {
    fail(ErrorKind::kInvalidArgument, "trace: ", inputs.size(),
         " inputs are described, for a function of ", arity);
  }
  Function graph = trace_named(f, inputs, output_names).graph;
  check_ranges_are_of_use("trace", graph);
  return make_graph(std::move(graph));
}

Graph retrace(const Graph& graph, const Sizes& sizes, const FlatFunction& f) {
  Sizes examples = example_sizes(data_of(graph));
  std::erase_if(examples, [&](const auto& example) { return sizes.contains(example.first); });
  const auto output_names = map_each(data_of(graph).outputs, &Port::name);
  return make_graph(
      trace_named(f, with_sizes(graph.inputs(), sizes), output_names, examples).graph);
}

Graph retrace(const Graph& graph, const Sizes& sizes) {
  return retrace(graph, sizes, [&](const Leaves& arguments) {
    return leaves_of(graph({arguments.tensors.begin(), arguments.tensors.end()}));
  });
}

}  // namespace reel::internal
