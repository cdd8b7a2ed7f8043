#include "reel/graph/passes/steady.h"

#include <algorithm>

#include "reel/core/base/map_each.h"
#include "reel/graph/fused/panels.h"

namespace reel::internal {
namespace {

// A value up to this size may be larger than what it is made of.
constexpr std::int64_t kSmallBytes = 256 << 10;

// The most that the steady values of one graph may come to, beside their panels.
constexpr std::int64_t kMostKeptBytes = 256 << 20;

}  // namespace

std::vector<bool> find_steady_values(const Function& graph) {
  std::vector<bool> is_steady(graph.values.size());
  std::vector<std::int64_t> stored =
      map_each(graph.values, [](const Value& value) { return value.type.bytes(); });
  for (const Constant& constant : graph.constants) is_steady[constant.value] = true;
  for (const VariableSlot& slot : graph.variables) is_steady[slot.before] = slot.after == kNoValue;
  std::int64_t room = kMostKeptBytes;
  for (const Node& node : graph.nodes) {
    const ValueId result = node.results[0];
    if (node.op->is_control || node.op->run_on_host != nullptr || node.op->can_fail ||
        node.results.size() > 1 ||
        !std::ranges::all_of(node.inputs, [&](ValueId input) -> bool { return is_steady[input]; }))
      continue;
    if (node.op->kind == OpKind::kView) {
      stored[result] = std::min(stored[result], stored[node.inputs[0]]);
    } else if (node.op != &kPanels) {
      std::int64_t given = 0;
      for (const ValueId input : node.inputs) given += stored[input];
      if (stored[result] > std::min(std::max(given, kSmallBytes), room)) continue;
      room -= stored[result];
    }
    is_steady[result] = true;
  }
  return is_steady;
}

std::optional<Function> take_out_steady_work(Function& graph) {
  const std::vector<bool> is_steady = find_steady_values(graph);
  std::vector<bool> is_read(graph.values.size());
  ValueIds taken;
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    const ValueId result = node->results[0];
    if (is_steady[result] && !is_read[result]) continue;
    // Single numbers, such as a learning rate, change too often and cost too little.
    if (is_steady[result] && node->op->kind != OpKind::kView && graph.type(result).count() > 1) {
      taken.push_back(result);
    } else {
      for (const ValueId input : node->inputs) is_read[input] = true;
    }
  }
  if (taken.empty()) return std::nullopt;

  Function work = graph;
  work.draws.clear();
  for (VariableSlot& slot : work.variables) slot.after = kNoValue;
  set_ports(work, {}, taken);
  ValueIds inputs;
  ValueIds outputs;
  for (const Port& input : graph.inputs) inputs.push_back(input.value);
  for (const Port& output : graph.outputs) outputs.push_back(output.value);
  inputs.append(taken.begin(), taken.end());
  set_ports(graph, inputs, outputs);
  return work;
}

}  // namespace reel::internal
