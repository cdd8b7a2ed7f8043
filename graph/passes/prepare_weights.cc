#include <algorithm>
#include <vector>

#include "reel/core/dispatch/apply.h"
#include "reel/core/dispatch/backend.h"
#include "reel/core/ir/primitives.h"
#include "reel/core/ops/control/operands.h"
#include "reel/graph/fused/matmul_add.h"
#include "reel/graph/fused/panels.h"
#include "reel/graph/passes/passes.h"
#include "reel/graph/passes/rewriter.h"
#include "reel/graph/passes/steady.h"

namespace reel::internal {
namespace {

// A product of fewer rows reads its weight as it lies, and in one of more the packing is too small
// a part to be worth the memory.
constexpr std::int64_t kFewestRows = 3;
constexpr std::int64_t kMostRows = 512;

constexpr std::int64_t kMostPanelBytes = 256 << 20;

class WeightPacker {
 public:
  // `is_fixed` says which values are the same in many runs of the graph.
  void run(Function& graph, const std::vector<bool>& is_fixed) {
    bool has_loops = false;
    Rewriter::run(graph, [&](Rewriter& rewriter, Node& node) {
      if (Loop::is_one(*node.op)) {
        has_loops = true;
        run_on_body(node);
      } else if (node.op->terms != nullptr && is_fixed[node.inputs[1]]) {
        prepare(rewriter, node);
      }
      return ValueIds();
    });
    if (has_loops) hoist_from_loops(graph);
    share_expressions(graph);
  }

 private:
  void run_on_body(Node& node) {
    const Loop loop(*node.op, node.attributes);
    Function body = loop.body;
    std::vector<bool> is_fixed(body.values.size());
    for (std::size_t i = loop.first_other(); i < body.inputs.size(); ++i)
      is_fixed[body.inputs[i].value] = true;
    for (const Node& inner : body.nodes) {
      if (inner.op->kind == OpKind::kView) is_fixed[inner.results[0]] = is_fixed[inner.inputs[0]];
    }
    run(body, is_fixed);
    node.attributes[0] = as_body(std::move(body));
  }

  void prepare(Rewriter& rewriter, Node& node) {
    const Function& graph = rewriter.graph();
    ValueId& weight = node.inputs[1];
    if (node.op == &kConvolution || node.op == &kConvolutionTranspose) {
      const std::optional<Node> maker = rewriter.producer(weight);
      if (maker && maker->op->kind == OpKind::kView) weight = rewriter.emit(kCopy, {weight});
      return;
    }
    const Shape result = graph.shape(node.results[0]);
    if ((node.op != &kMatmul && node.op != &kMatmulAdd) || result.size() != 2 ||
        result[0] < kFewestRows || result[0] > kMostRows || result[1] < 2)
      return;
    const Device device = graph.values[weight].device;
    const Attributes form = {node.attributes.flag(1),
                             std::int64_t{backend_for(device).instruction_set()}};
    if (!runs_in_plans({kPanels, form, graph.types_of({weight})}, device)) return;
    const std::int64_t bytes = graph.result_types(kPanels, form, {weight})[0].bytes();
    if (bytes > room_) return;
    room_ -= bytes;
    weight = rewriter.emit(kPanels, {weight}, form);
    node.op = &kPanelProduct;
    node.attributes[1] = result[1];
  }

  std::int64_t room_ = kMostPanelBytes;
};

}  // namespace

void prepare_weights(Function& graph) { WeightPacker().run(graph, find_steady_values(graph)); }

}  // namespace reel::internal
