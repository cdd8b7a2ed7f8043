#include "reel/graph/interpret.h"

#include "reel/core/base/map_each.h"
#include "reel/graph/dimensions.h"

namespace reel::internal {

std::vector<Tensor> interpret(const GraphData& graph, std::span<const Tensor> inputs,
                              const ApplyOp& apply) {
  const Shape sizes = bind_dimensions(graph, inputs);

  std::vector<Tensor> values(graph.values.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) values[graph.inputs[i].value] = inputs[i];
  for (const VariableSlot& slot : graph.variables) values[slot.before] = slot.variable;
  for (const Constant& constant : graph.constants) values[constant.value] = constant.tensor;
  for (const Draw& draw : graph.draws)
    values[draw.value] = draw.next(graph.values[draw.value].device);

  std::vector<int> uses_left = count_uses(graph);
  for (const Node& node : graph.nodes) {
    Tensors operands;
    for (const ValueId input : node.inputs) {
      operands.push_back(--uses_left[input] > 0 ? values[input] : std::move(values[input]));
    }
    const Tensors results = apply(*node.op, operands, attributes_for(graph, node, sizes),
                                  graph.values[node.results[0]].device);
    for (std::size_t i = 0; i < results.size(); ++i) values[node.results[i]] = results[i];
  }

  for (const VariableSlot& slot : graph.variables) {
    if (slot.after != kNoValue) slot.variable.assign(values[slot.after]);
  }
  return map_each(graph.outputs, [&](const Port& output) { return values[output.value]; });
}

}  // namespace reel::internal
