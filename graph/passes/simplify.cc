#include <algorithm>

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <absl/types/span.h>

#include "reel/core/dispatch/apply.h"
#include "reel/core/ir/primitives.h"
#include "reel/graph/compare.h"
#include "reel/graph/passes/passes.h"
#include "reel/graph/passes/rewriter.h"

namespace reel::internal {
namespace {

// A larger constant is folded only from inputs that are as large, so that folding never hoards
// memory that a fused loop would not need.
constexpr std::int64_t kSmallConstant = 1024;

ValueIds drop_idle(Rewriter& rewriter, Node& node) {
  const Function& graph = rewriter.graph();
  if (!is_idle(graph, node)) return {};
  return {rewriter.reshape(node.inputs[0], graph.shape(node.results[0]))};
}

// Complex ops are made of ops on the parts, which then need never be put together in between.
ValueIds pass_parts(Rewriter& rewriter, Node& node) {
  if (node.op != &kReal && node.op != &kImag) return {};
  const auto whole = rewriter.producer(node.inputs[0], kComplex);
  if (!whole) return {};
  const ValueId part = whole->inputs[node.op == &kReal ? 0 : 1];
  const Shape shape = rewriter.graph().shape(node.results[0]);
  return {rewriter.graph().shape(part) == shape ? part
                                                : rewriter.emit(kBroadcastTo, {part}, {shape})};
}

// An op with no inputs may be the same on two devices.
struct SameExpression {
  bool operator()(const Node& a, const Node& b) const {
    return a.op == b.op && a.inputs == b.inputs && same_attributes(a.attributes, b.attributes) &&
           graph->values[a.results[0]].device == graph->values[b.results[0]].device;
  }

  const Function* graph;
};

struct ExpressionHash {
  std::size_t operator()(const Node& node) const {
    std::size_t hash = absl::HashOf(node.op, absl::MakeConstSpan(node.inputs));
    for (const Attribute& attribute : node.attributes)
      hash = absl::HashOf(hash, hash_of(attribute));
    return hash;
  }
};

void fold_constants(Function& graph) {
  absl::flat_hash_map<ValueId, Tensor> known;
  for (const auto& [value, tensor] : graph.constants) known[value] = tensor;
  Rewriter::run(graph, [&](Rewriter&, Node& node) -> ValueIds {
    // A loop may never end, and planning runs none.
    if (node.op->is_control) return {};
    Tensors inputs;
    std::int64_t limit = kSmallConstant;
    for (const ValueId input : node.inputs) {
      const auto found = known.find(input);
      if (found == known.end()) return {};
      inputs.push_back(found->second);
      if (data_of(inputs.back()).layout.is_dense()) limit = std::max(limit, inputs.back().size());
    }
    const Value& first = graph.values[node.results[0]];
    if (node.op->kind == OpKind::kView && first.type.count() > kSmallConstant) {
      // A view costs nothing to keep, and a large broadcast one would cost memory to store.
      known[node.results[0]] = apply_all(*node.op, inputs, node.attributes).front();
      return {};
    }
    // Nor does it go through a large broadcast, which may take any time.
    if (std::ranges::any_of(inputs, [&](const Tensor& input) { return input.size() > limit; }))
      return {};
    // Off the CPU a bad index is not thrown here, and must be met again at each call.
    if (first.type.count() > limit || (node.op->can_fail && !first.device.is_cpu())) return {};
    ValueIds folded;
    for (const Tensor& result : apply_all(*node.op, inputs, node.attributes, first.device)) {
      folded.push_back(graph.add_value(type_of(result), result.device()));
      graph.constants.push_back({folded.back(), known[folded.back()] = result});
    }
    return folded;
  });
}

}  // namespace

void share_expressions(Function& graph) {
  absl::flat_hash_set<Node, ExpressionHash, SameExpression> seen(0, {}, {&graph});
  Rewriter::run(graph, [&](Rewriter&, Node& node) {
    const auto [first, is_new] = seen.insert(node);
    return is_new ? ValueIds() : first->results;
  });
}

void simplify(Function& graph) {
  Rewriter::run(graph, drop_idle);
  Rewriter::run(graph, pass_parts);
  share_expressions(graph);
  fold_constants(graph);
}

}  // namespace reel::internal
