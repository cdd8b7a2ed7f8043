#include "reel/graph/passes/fusion.h"

namespace reel::internal {
namespace {

// Bounds the registers and buffers that one kernel needs.
constexpr int kMostFusedOps = 32;

constexpr int kUnread = -1;
constexpr int kStored = -2;

}  // namespace

const Shape& loop_shape(const Function& graph, const Node& node) {
  return graph.shape(node.op->kind == OpKind::kReduction ? node.inputs[0] : node.results[0]);
}

// An elementwise op joins a loop when only that loop reads its result, at the same shape. So no
// value is computed twice, each loop has one result, and fusing cannot make a cycle.
std::vector<int> find_fusion_roots(const Function& graph) {
  std::vector<int> roots(graph.nodes.size());
  std::vector<int> sizes(graph.nodes.size());
  std::vector<int> reader(graph.values.size(), kUnread);
  for (const ValueId result : graph.results()) reader[result] = kStored;

  for (int index = static_cast<int>(graph.nodes.size()) - 1; index >= 0; --index) {
    const Node& node = graph.nodes[index];
    const int loop = reader[node.results[0]];
    const bool joins = node.op->kind == OpKind::kElementwise && loop >= 0 &&
                       sizes[loop] < kMostFusedOps &&
                       loop_shape(graph, node) == loop_shape(graph, graph.nodes[loop]);
    const int root = roots[index] = joins ? loop : index;
    ++sizes[root];
    for (const ValueId input : node.inputs) {
      const bool alone =
          is_loop(node.op->kind) && (reader[input] == kUnread || reader[input] == root);
      reader[input] = alone ? root : kStored;
    }
  }
  return roots;
}

}  // namespace reel::internal
