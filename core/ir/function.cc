#include "reel/core/ir/function.h"

#include <algorithm>
#include <numeric>
#include <ranges>

namespace reel::internal {

Integers integers_of(Shape& shape) {
  Integers integers;
  for (std::int64_t& extent : shape) integers.push_back(&extent);
  return integers;
}

Integers integers_of(Attributes& attributes) {
  Integers integers;
  for (Attribute& attribute : attributes) {
    if (auto* integer = std::get_if<std::int64_t>(&attribute)) integers.push_back(integer);
    if (auto* list = std::get_if<Shape>(&attribute)) {
      for (std::int64_t& entry : *list) integers.push_back(&entry);
    }
  }
  return integers;
}

Size size_of(const std::vector<SizeUse>& uses, int index, std::int64_t example) {
  const auto use = std::ranges::find(uses, index, &SizeUse::integer);
  return use != uses.end() ? use->size : example;
}

ValueId Function::add_value(const TensorType& type, Device device) {
  values.push_back({type, device});
  return static_cast<ValueId>(values.size() - 1);
}

TypeRefs Function::types_of(const ValueIds& operands) const {
  TypeRefs types;
  for (const ValueId operand : operands) types.push_back(&type(operand));
  return types;
}

Types Function::result_types(const Op& op, const Attributes& attributes,
                             const ValueIds& operands) const {
  return op.result_types(attributes, types_of(operands));
}

ValueIds Function::sources() const {
  ValueIds list;
  for (const Port& input : inputs) list.push_back(input.value);
  for (const VariableSlot& slot : variables) list.push_back(slot.before);
  for (const Draw& draw : draws) list.push_back(draw.value);
  return list;
}

ValueIds Function::results() const {
  ValueIds list;
  for (const Port& output : outputs) list.push_back(output.value);
  for (const VariableSlot& slot : variables) {
    if (slot.after != kNoValue) list.push_back(slot.after);
  }
  return list;
}

void Function::redirect_results(const std::vector<ValueId>& replacement) {
  for (Port& output : outputs) output.value = replacement[output.value];
  for (VariableSlot& slot : variables) {
    if (slot.after != kNoValue) slot.after = replacement[slot.after];
  }
}

bool any_node(const Function& function,
              const std::function<bool(const Function& owner, const Node& node)>& test) {
  return std::ranges::any_of(function.nodes, [&](const Node& node) {
    bool found = test(function, node);
    for_each_body(node.attributes,
                  [&](const Body& body) { found = found || any_node(*body, test); });
    return found;
  });
}

std::vector<int> count_uses(const Function& function) {
  std::vector<int> uses(function.values.size());
  for (const ValueId result : function.results()) ++uses[result];
  for (const Node& node : function.nodes) {
    for (const ValueId input : node.inputs) ++uses[input];
  }
  return uses;
}

void prune(Function& function) {
  std::vector<bool> live(function.values.size());
  const auto is_dead = [&](const Node& node) {
    return std::ranges::none_of(node.results, [&](ValueId result) { return live[result]; });
  };
  for (const ValueId result : function.results()) live[result] = true;
  for (const Node& node : std::views::reverse(function.nodes)) {
    if (is_dead(node)) continue;
    for (const ValueId input : node.inputs) live[input] = true;
  }
  std::erase_if(function.nodes, is_dead);
  std::erase_if(function.constants,
                [&](const Constant& constant) { return !live[constant.value]; });
  std::erase_if(function.variables, [&](const VariableSlot& slot) {
    return !live[slot.before] && slot.after == kNoValue;
  });

  std::vector<Value> old_values = std::exchange(function.values, {});
  std::vector<ValueId> renumbered(old_values.size(), kNoValue);
  const auto define = [&](ValueId& value) {
    function.values.push_back(std::move(old_values[value]));
    value = renumbered[value] = static_cast<ValueId>(function.values.size() - 1);
  };
  for (Port& input : function.inputs) define(input.value);
  for (VariableSlot& slot : function.variables) define(slot.before);
  for (Constant& constant : function.constants) define(constant.value);
  // A draw that nothing reads still advances its generator.
  for (Draw& draw : function.draws) define(draw.value);
  for (Node& node : function.nodes) {
    for (ValueId& input : node.inputs) input = renumbered[input];
    for (ValueId& result : node.results) define(result);
  }
  function.redirect_results(renumbered);
}

void set_ports(Function& function, const ValueIds& inputs, const ValueIds& outputs) {
  std::vector<ValueId> replacement(function.values.size());
  std::iota(replacement.begin(), replacement.end(), 0);
  function.inputs.clear();
  for (const ValueId input : inputs) {
    if (replacement[input] != input)
      fail(ErrorKind::kInvalidArgument, "one tensor cannot be two inputs of a graph");
    const Value value = function.values[input];
    replacement[input] = function.add_value(value.type, value.device);
    function.inputs.push_back({"", replacement[input]});
  }
  for (Node& node : function.nodes) {
    for (ValueId& input : node.inputs) input = replacement[input];
  }
  function.outputs.clear();
  for (const ValueId output : outputs) function.outputs.push_back({"", output});
  function.redirect_results(replacement);
  prune(function);
}

Function extract(Function function, const ValueIds& inputs, const ValueIds& outputs) {
  function.variables.clear();
  function.draws.clear();
  set_ports(function, inputs, outputs);
  return function;
}

}  // namespace reel::internal
