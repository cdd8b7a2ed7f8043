#include "reel/core/ir/interpreter.h"

namespace reel::internal {

Tensors interpret(const Function& function, std::span<const Tensor> sources,
                  const ApplyNode& apply) {
  std::vector<Tensor> values(function.values.size());
  const Tensor* given = sources.data();
  for (const ValueId source : function.sources()) values[source] = *given++;
  for (const Constant& constant : function.constants) values[constant.value] = constant.tensor;

  std::vector<int> uses_left = count_uses(function);
  for (const Node& node : function.nodes) {
    Tensors operands;
    for (const ValueId input : node.inputs)
      operands.push_back(--uses_left[input] > 0 ? values[input] : std::move(values[input]));
    Tensors results = apply(node, operands, function.values[node.results[0]].device);
    for (std::size_t i = 0; i < results.size(); ++i)
      values[node.results[i]] = std::move(results[i]);
  }
  Tensors results;
  for (const ValueId result : function.results()) results.push_back(values[result]);
  return results;
}

}  // namespace reel::internal
