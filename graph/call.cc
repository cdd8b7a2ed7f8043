#include "reel/graph/call.h"

namespace reel::internal {

std::vector<Tensor> call_graph(const Function& graph, std::span<const Tensor> inputs,
                               const ApplyNode& apply) {
  Tensors sources(inputs.begin(), inputs.end());
  for (const VariableSlot& slot : graph.variables) sources.push_back(slot.variable);
  for (const Draw& draw : graph.draws)
    sources.push_back(draw.next(graph.values[draw.value].device));
  const Tensors results = interpret(graph, sources, apply);

  const Tensor* outputs_end = results.begin() + graph.outputs.size();
  const Tensor* update = outputs_end;
  for (const VariableSlot& slot : graph.variables) {
    if (slot.after != kNoValue) slot.variable.assign(*update++);
  }
  return {results.begin(), outputs_end};
}

}  // namespace reel::internal
