#include "reel/graph/graph_data.h"

#include <algorithm>
#include <ranges>

namespace reel::internal {

ValueId GraphData::add_value(const TensorType& type, Device device) {
  values.push_back({type, device});
  return static_cast<ValueId>(values.size() - 1);
}

Types GraphData::result_types(const Op& op, const Attributes& attributes,
                              const ValueIds& operands) const {
  TypeRefs types;
  for (const ValueId operand : operands) types.push_back(&type(operand));
  return op.result_types(attributes, types);
}

ValueIds GraphData::results() const {
  ValueIds list;
  for (const Port& output : outputs) list.push_back(output.value);
  for (const VariableSlot& slot : variables) {
    if (slot.after != kNoValue) list.push_back(slot.after);
  }
  return list;
}

void GraphData::redirect_results(const std::vector<ValueId>& replacement) {
  for (Port& output : outputs) output.value = replacement[output.value];
  for (VariableSlot& slot : variables) {
    if (slot.after != kNoValue) slot.after = replacement[slot.after];
  }
}

Tensor present_value(const GraphData& graph, const VariableSlot& slot) {
  Tensor value = slot.variable.value();
  if (type_of(value) != graph.type(slot.before)) {
    fail(ErrorKind::kDTypeMismatch, "cannot save the graph: Variable \"", slot.name, "\" was ",
         graph.type(slot.before), " when it was recorded, and is now ", type_of(value));
  }
  return value;
}

std::vector<int> count_uses(const GraphData& graph) {
  std::vector<int> uses(graph.values.size());
  for (const ValueId result : graph.results()) ++uses[result];
  for (const Node& node : graph.nodes) {
    for (const ValueId input : node.inputs) ++uses[input];
  }
  return uses;
}

void prune(GraphData& graph) {
  std::vector<bool> live(graph.values.size());
  const auto is_dead = [&](const Node& node) {
    return std::ranges::none_of(node.results, [&](ValueId result) { return live[result]; });
  };
  for (const ValueId result : graph.results()) live[result] = true;
  for (const Node& node : std::views::reverse(graph.nodes)) {
    if (is_dead(node)) continue;
    for (const ValueId input : node.inputs) live[input] = true;
  }
  std::erase_if(graph.nodes, is_dead);
  std::erase_if(graph.constants, [&](const Constant& constant) { return !live[constant.value]; });
  std::erase_if(graph.variables, [&](const VariableSlot& slot) {
    return !live[slot.before] && slot.after == kNoValue;
  });

  std::vector<Value> old_values = std::exchange(graph.values, {});
  std::vector<ValueId> renumbered(old_values.size(), kNoValue);
  const auto define = [&](ValueId& value) {
    graph.values.push_back(std::move(old_values[value]));
    value = renumbered[value] = static_cast<ValueId>(graph.values.size() - 1);
  };
  for (Port& input : graph.inputs) define(input.value);
  for (VariableSlot& slot : graph.variables) define(slot.before);
  for (Constant& constant : graph.constants) define(constant.value);
  // A draw that nothing reads still advances its generator.
  for (Draw& draw : graph.draws) define(draw.value);
  for (Node& node : graph.nodes) {
    for (ValueId& input : node.inputs) input = renumbered[input];
    for (ValueId& result : node.results) define(result);
  }
  graph.redirect_results(renumbered);
}

}  // namespace reel::internal
