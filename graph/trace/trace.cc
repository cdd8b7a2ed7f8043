#include "reel/graph/trace/trace.h"

#include <algorithm>

#include "reel/core/base/map_each.h"
#include "reel/core/ir/primitives.h"
#include "reel/graph/dimensions.h"
#include "reel/graph/names.h"
#include "reel/graph/trace/tracer.h"

namespace reel::internal {
namespace {

// Each dimension is traced at three sizes, all large enough that slices and top-k behave as they do
// on any long axis. The neighbour of the example exposes most dependence cheaply, even where the
// function loops over the axis. The far prime exposes what rounds or clips, such as half the size.
constexpr std::int64_t kFarSize = 100'003;
static_assert(kFarSize <= kMostAttentionKeys, "attention would take other steps");

std::vector<Dimension> dimensions_of(const std::vector<TensorSpec>& inputs, std::int64_t example) {
  std::vector<Dimension> dimensions;
  for (const TensorSpec& input : inputs) {
    for (const Extent& extent : input.shape) {
      if (extent.name.empty() || std::ranges::count(dimensions, extent.name, &Dimension::name) > 0)
        continue;
      check_dimension_name(extent.name);
      dimensions.push_back({extent.name, example + 2 * std::ssize(dimensions)});
    }
  }
  return dimensions;
}

GraphData trace_at(const FlatFunction& f, const std::vector<TensorSpec>& inputs,
                   const std::vector<Dimension>& dimensions) {
  std::vector<ArgumentType> types;
  for (const TensorSpec& input : inputs) {
    TensorType type{input.dtype, {}};
    for (const Extent& extent : input.shape) {
      const auto named = std::ranges::find(dimensions, extent.name, &Dimension::name);
      type.shape.push_back(named != dimensions.end() ? named->example : extent.size);
    }
    types.push_back({type, input.device});
  }
  return trace_function(f, {}, types).graph;
}

}  // namespace

Graph trace_graph(const FlatFunction& f, std::size_t arity, const std::vector<TensorSpec>& inputs,
                  const std::vector<std::string>& output_names, std::int64_t example) {
  if (inputs.size() != arity) {
    fail(ErrorKind::kInvalidArgument, "trace: ", inputs.size(),
         " inputs are described, for a function of ", arity);
  }
  const std::vector<Dimension> dimensions = dimensions_of(inputs, example);
  GraphData graph = trace_at(f, inputs, dimensions);
  graph.dimensions = dimensions;
  for (std::size_t i = 0; i < dimensions.size(); ++i) {
    const auto learn = [&](GraphData known, std::int64_t size) {
      std::vector<Dimension> changed = dimensions;
      changed[i].example = size;
      learn_dimension(known, static_cast<int>(i), trace_at(f, inputs, changed), size);
      return known;
    };
    learn(graph, dimensions[i].example + 1);
    graph = learn(std::move(graph), kFarSize);
  }

  assign_names(graph, map_each(inputs, &TensorSpec::name), output_names);
  return make_graph(std::move(graph));
}

}  // namespace reel::internal
