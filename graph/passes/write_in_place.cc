#include <algorithm>
#include <vector>

#include "reel/core/ir/primitives.h"
#include "reel/graph/fused/sparse_rows.h"
#include "reel/graph/passes/passes.h"
#include "reel/graph/passes/rewriter.h"

namespace reel::internal {
namespace {

ValueIds check_apart(Rewriter& rewriter, Node& node) {
  if (node.op != &kPut && node.op != &kPutAdd) return {};
  const bool adds = node.op == &kPutAdd;
  const std::int64_t extent = rewriter.graph().shape(node.inputs[0])[-2];
  node.inputs[2] = rewriter.emit(kCheckIndices, {node.inputs[2]}, {extent, adds});
  node.op = &kWriteRows;
  node.attributes = {adds};
  return {};
}

// Each write goes after all that does not depend on it: what can fail, and what reads the old
// value.
void postpone_writes(Function& graph) {
  std::vector<int> writes_behind(graph.values.size());
  for (const Node& node : graph.nodes) {
    int most = 0;
    for (const ValueId input : node.inputs) most = std::max(most, writes_behind[input]);
    for (const ValueId result : node.results)
      writes_behind[result] = most + (node.op == &kWriteRows ? 1 : 0);
  }
  std::ranges::stable_sort(graph.nodes, {},
                           [&](const Node& node) { return writes_behind[node.results[0]]; });
}

}  // namespace

void write_in_place(Function& graph) {
  const auto writes = [](const Node& node) {
    return node.op == &kPut || node.op == &kPutAdd || node.op == &kWriteRows;
  };
  if (std::ranges::none_of(graph.nodes, writes)) return;
  Rewriter::run(graph, check_apart);
  share_expressions(graph);
  postpone_writes(graph);
}

}  // namespace reel::internal
