// Passes that change which operands and results a loop or a branch has.

#include <algorithm>
#include <ranges>

#include <absl/container/flat_hash_map.h>

#include "reel/core/dispatch/bodies.h"
#include "reel/core/ops/control/operands.h"
#include "reel/graph/passes/passes.h"
#include "reel/graph/passes/rewriter.h"

namespace reel::internal {
namespace {

// One body that computes both, each expression once. It has the outputs of both.
Function side_by_side(const Function& first, const Function& second) {
  Function both = *[&] {
    DerivedBody derived;
    const Tensors arguments = derived.arguments_of(first);
    Tensors outputs = call_body(first, arguments);
    const Tensors more = call_body(second, arguments);
    outputs.append(more.begin(), more.end());
    return derived.finish(arguments, outputs);
  }();
  simplify(both);
  return both;
}

// Has `earlier` stack all that `later` does, and returns the values that stand for the results of
// `later`. Both have the same operands. Returns none unless they also make the same carries.
ValueIds absorb(Function& graph, Node& earlier, const Node& later) {
  const Loop loop(kScan, earlier.attributes);
  const auto settings = [](const Node& node) { return std::span(node.attributes).subspan(1); };
  if (!std::ranges::equal(settings(earlier), settings(later))) return {};
  const Function both = side_by_side(loop.body, later.attributes.body(0));
  const ValueIds all = both.results();
  const ValueId* second = all.begin() + earlier.results.size();
  if (!std::equal(all.begin(), all.begin() + loop.carries, second)) return {};

  ValueIds outputs(all.begin(), second);
  ValueIds substitutes(earlier.results.begin(), earlier.results.begin() + loop.carries);
  for (std::size_t i = loop.carries; i < later.results.size(); ++i) {
    const std::size_t place =
        std::find(outputs.begin() + loop.carries, outputs.end(), second[i]) - outputs.begin();
    if (place == outputs.size()) {
      outputs.push_back(second[i]);
      const Value result = graph.values[later.results[i]];
      earlier.results.push_back(graph.add_value(result.type, result.device));
    }
    substitutes.push_back(earlier.results[place]);
  }
  earlier.attributes[0] = as_body(extract(both, both.sources(), outputs));
  return substitutes;
}

void keep_only(Node& node, Mask wanted) {
  const Op& op = *node.op;
  if (&op == &kWhile) wanted[0] = true;
  Reach kept = reach_backwards(op, node.attributes, wanted);
  const Mask arguments(kept.inputs.begin() + own_operands(op), kept.inputs.end());
  std::fill_n(kept.inputs.begin(), own_operands(op), true);

  Attributes attributes = node.attributes;
  for_each_body(attributes, [&](Body& body) {
    body = as_body(extract(*body, picked<ValueIds>(body->sources(), arguments),
                           picked<ValueIds>(body->results(), kept.outputs)));
  });
  if (Loop::is_one(op)) {
    const Loop loop(op, node.attributes);
    attributes = loop.with(std::get<Body>(attributes[0]), count_picked(arguments, 0, loop.carries),
                           count_picked(arguments, loop.carries, loop.first_other()));
  }
  node = {&op, std::move(attributes), picked<ValueIds>(node.inputs, kept.inputs),
          picked<ValueIds>(node.results, kept.outputs)};
}

}  // namespace

void merge_scans(Function& graph) {
  // The latest scan that has each list of operands.
  absl::flat_hash_map<std::vector<ValueId>, std::size_t> scans;
  Rewriter::run(graph, [&](Rewriter&, Node& node) -> ValueIds {
    if (node.op != &kScan) return {};
    const auto [latest, is_new] = scans.try_emplace({node.inputs.begin(), node.inputs.end()});
    ValueIds substitutes = is_new ? ValueIds() : absorb(graph, graph.nodes[latest->second], node);
    if (substitutes.empty()) latest->second = graph.nodes.size();
    return substitutes;
  });
}

void drop_unused_results(Function& graph) {
  std::vector<bool> is_live(graph.values.size());
  for (const ValueId result : graph.results()) is_live[result] = true;
  for (Node& node : std::views::reverse(graph.nodes)) {
    Mask wanted;
    for (const ValueId result : node.results) wanted.push_back(is_live[result]);
    if (count_picked(wanted, 0, wanted.size()) == 0) continue;
    if (node.op->is_control) keep_only(node, wanted);
    for (const ValueId input : node.inputs) is_live[input] = true;
  }
  prune(graph);
}

void lift_constants(Function& graph) {
  for (Node& node : graph.nodes) {
    if (!node.op->is_control) continue;
    std::vector<Tensor> lifted;
    for_each_body(node.attributes, [&](const Body& body) {
      for (const Constant& constant : body->constants) lifted.push_back(constant.tensor);
    });
    for (const Tensor& tensor : lifted) {
      node.inputs.push_back(graph.add_value(type_of(tensor), tensor.device()));
      graph.constants.push_back({node.inputs.back(), tensor});
    }

    // Each body takes them all, and reads its own.
    std::size_t first_own = 0;
    for_each_body(node.attributes, [&](Body& body) {
      Function copy = *body;
      const std::size_t first = copy.inputs.size();
      for (const Tensor& tensor : lifted)
        copy.inputs.push_back({"", copy.add_value(type_of(tensor), tensor.device())});
      for (const Constant& constant : std::exchange(copy.constants, {}))
        copy.inputs[first + first_own++].value = constant.value;
      prune(copy);
      body = as_body(std::move(copy));
    });
  }
}

}  // namespace reel::internal
