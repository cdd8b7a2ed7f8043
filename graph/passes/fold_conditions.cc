// An optimizer skips a step by `where(condition, updated, old)` on each of its results. These
// rules move that condition to where it costs nothing.

#include <algorithm>
#include <functional>

#include <absl/container/flat_hash_set.h>

#include "reel/core/ir/primitives.h"
#include "reel/core/ops/creation.h"
#include "reel/graph/fused/adamw.h"
#include "reel/graph/passes/passes.h"
#include "reel/graph/passes/rewriter.h"

namespace reel::internal {
namespace {

bool has_one_condition(const Function& graph, const Node& node) {
  return node.op == &kWhere && graph.shape(node.inputs[0]).empty() &&
         graph.shape(node.inputs[1]) == graph.shape(node.inputs[2]);
}

// AdamW's kernel takes a condition of its own. Its four results ask for equal nodes, which are
// then shared.
ValueIds fold_into_adamw(Rewriter& rewriter, Node& node) {
  if (!has_one_condition(rewriter.graph(), node)) return {};
  const std::optional<Node> update = rewriter.producer(node.inputs[1], kAdamW);
  if (!update) return {};
  const auto result = std::ranges::find(update->results, node.inputs[1]) - update->results.begin();
  if (update->inputs[result] != node.inputs[2]) return {};
  ValueIds inputs = update->inputs;
  ValueId& enabled = inputs[AdamWInput::kEnabled];
  const auto& constants = rewriter.graph().constants;
  const auto fixed = std::ranges::find(constants, enabled, &Constant::value);
  if (fixed == constants.end() || !fixed->tensor.item<bool>()) return {};
  enabled = node.inputs[0];
  return {rewriter.emit_like(rewriter.graph(), *update, inputs)[result]};
}

// Puts the condition on each change that may be zero outside some rows, so that it can stay as
// those rows. Any other `where` stays whole, since a plan skips one that keeps the old value.
class SparseChanges {
 public:
  ValueIds operator()(Rewriter& rewriter, Node& node) {
    const auto is_scattered = [&](ValueId value) { return scattered_.contains(value); };
    if (node.op == &kScatterAdd || std::ranges::any_of(node.inputs, is_scattered))
      scattered_.insert(node.results.begin(), node.results.end());
    const Function& graph = rewriter.graph();
    if (!has_one_condition(graph, node) || !is_floating(graph.type(node.results[0]).dtype))
      return {};
    const auto folded = changed_if(rewriter, node.inputs[0], node.inputs[1], node.inputs[2], 0);
    return folded ? ValueIds{*folded} : ValueIds();
  }

 private:
  static constexpr int kMostChanges = 4;

  // `where(condition, value, old)`, if `value` is `old` with such changes added or taken off.
  std::optional<ValueId> changed_if(Rewriter& rewriter, ValueId condition, ValueId value,
                                    ValueId old, int depth) const {
    if (value == old) return old;
    const std::optional<Node> maker = rewriter.producer(value);
    if (!maker || depth == kMostChanges) return std::nullopt;
    Function& graph = rewriter.graph();
    if (has_one_condition(graph, *maker) && maker->inputs[2] == old) {
      const ValueId both = rewriter.emit(kBitwiseAnd, {condition, maker->inputs[0]});
      return rewriter.emit(kWhere, {both, maker->inputs[1], old});
    }
    if ((maker->op != &kAdd && maker->op != &kSubtract) || !scattered_.contains(maker->inputs[1]))
      return std::nullopt;
    const std::optional<ValueId> rest =
        changed_if(rewriter, condition, maker->inputs[0], old, depth + 1);
    if (!rest) return std::nullopt;
    // The zero whose sign leaves -0 as it is.
    const Value like = graph.values[old];
    const ValueId zero = graph.add_value({like.type.dtype, {}}, like.device);
    graph.constants.push_back(
        {zero, full({}, maker->op == &kAdd ? -0.0 : 0.0, like.type.dtype, like.device)});
    return rewriter.emit(*maker->op,
                         {*rest, rewriter.emit(kWhere, {condition, maker->inputs[1], zero})});
  }

  absl::flat_hash_set<ValueId> scattered_;  // The values that depend on a `scatter_add`.
};

}  // namespace

void fold_conditions(Function& graph) {
  const auto has = [&](const Op& op) {
    return std::ranges::count(graph.nodes, &op, &Node::op) > 0;
  };
  if (has(kAdamW)) {
    Rewriter::run(graph, fold_into_adamw);
    share_expressions(graph);
  }
  if (!has(kScatterAdd)) return;
  SparseChanges changes;
  Rewriter::run(graph, std::ref(changes));
}

}  // namespace reel::internal
