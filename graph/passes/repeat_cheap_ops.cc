#include <algorithm>
#include <optional>
#include <vector>

#include "reel/core/ir/primitives.h"
#include "reel/graph/passes/fusion.h"
#include "reel/graph/passes/passes.h"
#include "reel/graph/passes/rewriter.h"

namespace reel::internal {
namespace {

// A smaller value stays in the cache, where reading it is the cheaper way.
constexpr std::int64_t kLeastRepeatedElements = 1 << 16;

// The most that a repeated expression may cost, in additions.
constexpr int kMostRepeatedCost = 5;

int cost_of(const Op& op) {
  if (&op == &kExp) return 4;
  for (const Op* cheap :
       {&kAdd, &kSubtract, &kMultiply, &kChain, &kNegative, &kAbs, &kRelu, &kCast, &kWhere}) {
    if (&op == cheap) return 1;
  }
  return kMostRepeatedCost + 1;
}

// A value that its readers compute for themselves.
struct Repeated {
  Node node;
  ValueId source;  // The one large tensor that it is made of, if any.
  int cost;
};

class Repeater {
 public:
  explicit Repeater(const Function& graph)
      : graph_(graph),
        repeated_(graph.values.size()),
        is_stored_(graph.values.size()),
        is_broadcast_(graph.values.size()) {
    for (const ValueId result : graph.results()) is_stored_[result] = true;
    for (const Node& node : graph.nodes) {
      is_broadcast_[node.results[0]] = node.op == &kBroadcastTo;
      for (const ValueId input : node.inputs) {
        if (!is_loop(node.op->kind) || loop_shape(graph, node) != graph.shape(input))
          is_stored_[input] = true;
      }
    }
  }

  void visit(Rewriter& rewriter, Node& node) {
    repeated_[node.results[0]] = as_repeated(node);
    if (!repeated_[node.results[0]]) node.inputs = own_copies(rewriter, node.inputs);
  }

 private:
  std::optional<Repeated> as_repeated(const Node& node) const {
    const TensorType& type = graph_.type(node.results[0]);
    Repeated found{node, kNoValue, cost_of(*node.op)};
    if (is_stored_[node.results[0]] || type.count() < kLeastRepeatedElements) return std::nullopt;
    for (const ValueId input : node.inputs) {
      if (graph_.type(input).count() < type.count() || is_broadcast_[input]) continue;
      const std::optional<Repeated>& inner = repeated_[input];
      const ValueId source = inner ? inner->source : input;
      if (inner) found.cost += inner->cost;
      if (source == kNoValue) continue;
      // Reading more bytes than the value has would gain nothing.
      if ((found.source != kNoValue && found.source != source) ||
          graph_.type(source).bytes() > type.bytes())
        return std::nullopt;
      found.source = source;
    }
    return found.cost <= kMostRepeatedCost ? std::optional(found) : std::nullopt;
  }

  ValueIds own_copies(Rewriter& rewriter, const ValueIds& values) const {
    ValueIds copies;
    for (const ValueId& value : values) {
      const std::optional<Repeated>& each = repeated_[value];
      const auto* first = each ? std::ranges::find(values, value) : &value;
      if (!each || first != &value) {
        const ValueId known = each ? copies[first - values.begin()] : value;
        copies.push_back(known);
      } else {
        copies.push_back(rewriter.emit(*each->node.op, own_copies(rewriter, each->node.inputs),
                                       each->node.attributes));
      }
    }
    return copies;
  }

  const Function& graph_;
  std::vector<std::optional<Repeated>> repeated_;
  std::vector<bool> is_stored_;  // Whether anything but a loop of its own shape reads it.
  std::vector<bool> is_broadcast_;
};

}  // namespace

void repeat_cheap_ops(Function& graph) {
  const auto is_large = [](const Value& value) {
    return value.type.count() >= kLeastRepeatedElements;
  };
  if (std::ranges::none_of(graph.values, is_large)) return;
  Repeater repeater(graph);
  Rewriter::run(graph, [&](Rewriter& rewriter, Node& node) {
    repeater.visit(rewriter, node);
    return ValueIds();
  });
}

}  // namespace reel::internal
