#include "reel/graph/passes/rewriter.h"

#include <numeric>

#include "reel/core/ir/primitives.h"

namespace reel::internal {
namespace {

constexpr int kNoNode = -1;

}  // namespace

Rewriter::Rewriter(Function& graph) : graph_(graph), uses_(count_uses(graph)) {}

void Rewriter::run(Function& graph, Rule rule) {
  Rewriter rewriter(graph);
  std::vector<ValueId> replacement(graph.values.size());
  std::iota(replacement.begin(), replacement.end(), 0);
  for (Node& node : std::exchange(graph.nodes, {})) {
    for (ValueId& input : node.inputs) input = replacement[input];
    const ValueIds substitutes = rule(rewriter, node);
    rewriter.uses_.resize(graph.values.size());
    for (std::size_t i = 0; i < substitutes.size(); ++i) {
      replacement[node.results[i]] = substitutes[i];
      rewriter.uses_[substitutes[i]] += rewriter.uses_[node.results[i]];
    }
    if (substitutes.empty()) rewriter.keep(std::move(node));
  }
  graph.redirect_results(replacement);
  prune(graph);
}

void Rewriter::keep(Node node) {
  producers_.resize(graph_.values.size(), kNoNode);
  for (const ValueId result : node.results)
    producers_[result] = static_cast<int>(graph_.nodes.size());
  graph_.nodes.push_back(std::move(node));
}

std::optional<Node> Rewriter::producer(ValueId value) const {
  if (value >= std::ssize(producers_) || producers_[value] == kNoNode) return std::nullopt;
  return graph_.nodes[producers_[value]];
}

std::optional<Node> Rewriter::producer(ValueId value, const Op& op) const {
  if (value >= std::ssize(producers_) || producers_[value] == kNoNode) return std::nullopt;
  const Node& node = graph_.nodes[producers_[value]];
  return node.op == &op ? std::optional(node) : std::nullopt;
}

std::optional<Node> Rewriter::private_producer(ValueId value, const Op& op) const {
  return is_private(value) ? producer(value, op) : std::nullopt;
}

ValueId Rewriter::emit(const Op& op, ValueIds inputs, Attributes attributes) {
  const TensorType type = graph_.result_types(op, attributes, inputs).front();
  const ValueId result = graph_.add_value(type, graph_.values[inputs[0]].device);
  keep({&op, std::move(attributes), std::move(inputs), {result}});
  return result;
}

ValueIds Rewriter::emit_like(const Function& owner, const Node& node, ValueIds inputs) {
  ValueIds results;
  for (const ValueId result : node.results)
    results.push_back(graph_.add_value(owner.type(result), owner.values[result].device));
  keep({node.op, node.attributes, std::move(inputs), results});
  return results;
}

ValueId Rewriter::reshape(ValueId value, Shape shape) {
  if (const auto earlier = producer(value, kReshape)) value = earlier->inputs[0];
  return graph_.shape(value) == shape ? value : emit(kReshape, {value}, {std::move(shape)});
}

}  // namespace reel::internal
