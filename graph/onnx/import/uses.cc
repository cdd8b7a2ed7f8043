#include "reel/graph/onnx/import/uses.h"

#include <algorithm>

#include <absl/container/flat_hash_set.h>

#include "reel/core/base/map_each.h"

namespace reel::internal::onnx {
namespace {

bool is_factor(const ModelNode& node, std::size_t input) {
  return node.type == "Einsum" || (input < 3 && is_one_of(node, {"GRU", "LSTM", "RNN"})) ||
         (input < 2 && is_one_of(node, {"Conv", "ConvTranspose", "Gemm", "MatMul"}));
}

// For each node, whether its results depend on the values of the inputs of the model or of a
// subgraph.
std::vector<bool> reached_by_inputs(const Model& model,
                                    const std::vector<const ModelNode*>& nodes) {
  absl::flat_hash_set<std::string_view> reached;
  const auto add_inputs = [&](const Model& graph) {
    for (const Declaration& input : graph.inputs) reached.insert(input.name);
    for (const Initializer& initializer : graph.initializers) reached.erase(initializer.name);
  };
  add_inputs(model);
  for (const ModelNode* node : nodes) for_each_subgraph(*node, add_inputs);

  return map_each(nodes, [&](const ModelNode* node) {
    bool is_reached = false;
    for_each_subgraph(*node, [&](const Model&) { is_reached = true; });
    for (std::size_t i = 0; i < node->inputs.size(); ++i)
      is_reached |= reached.contains(node->inputs[i]) && !reads_only_the_type(*node, i);
    if (is_reached) reached.insert(node->outputs.begin(), node->outputs.end());
    reached.erase("");
    return is_reached;
  });
}

void add(Uses& uses, const Uses& more) {
  uses.as_weight |= more.as_weight;
  uses.as_factor |= more.as_factor;
  uses.as_table |= more.as_table;
  uses.as_statistic |= more.as_statistic;
}

}  // namespace

bool is_one_of(const ModelNode& node, std::initializer_list<std::string_view> types) {
  return std::ranges::count(types, node.type) > 0;
}

bool reads_only_the_type(const ModelNode& node, std::size_t input) {
  return is_one_of(node, {"EyeLike", "Shape", "Size"}) || (node.type == "CastLike" && input == 1);
}

bool may_be_weight(const ModelNode& node, std::size_t input) {
  if (node.type == "BatchNormalization") return input < 3;
  if (is_one_of(node, {"GRU", "LSTM", "RNN"})) return input < 4 || input == 7;
  if (is_one_of(node, {"Add", "Concat", "Conv", "ConvTranspose", "Einsum", "Gemm",
                       "GroupNormalization", "InstanceNormalization", "LayerNormalization",
                       "MatMul", "Mean", "Mul", "PRelu", "RMSNormalization", "Sum"}))
    return true;
  // A norm that is written out subtracts its mean, and divides by the root of its variance.
  return input == 0 && !reads_only_the_type(node, input) &&
         !is_one_of(node, {"Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual",
                           "Reciprocal", "Sqrt"});
}

UseMap find_uses(const Model& model) {
  std::vector<const ModelNode*> nodes;
  for_each_node(model, [&](const ModelNode& node) { nodes.push_back(&node); });
  const std::vector<bool> is_reached = reached_by_inputs(model, nodes);
  UseMap all;
  const auto add_outputs = [&](const Model& graph) {
    for (const Declaration& output : graph.outputs) {
      all[output.name].as_weight = true;
      ++all[output.name].readers;
    }
  };
  add_outputs(model);
  for (std::size_t index = nodes.size(); index-- > 0;) {
    const ModelNode& node = *nodes[index];
    for_each_subgraph(node, add_outputs);
    Uses onward;
    if (is_reached[index]) {
      onward = {.as_weight = true, .as_table = node.type == "Gather"};
    } else {
      for (const std::string& output : node.outputs) {
        if (!output.empty()) add(onward, all[output]);
      }
    }
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      Uses& uses = all[node.inputs[i]];
      ++uses.readers;
      if (may_be_weight(node, i)) add(uses, onward);
      uses.as_factor |= onward.as_weight && is_factor(node, i);
      uses.as_statistic |= node.type == "BatchNormalization" && i >= 3;
    }
  }
  return all;
}

}  // namespace reel::internal::onnx
