#pragma once

#include <optional>
#include <vector>

#include <absl/functional/function_ref.h>

#include "reel/core/ir/function.h"

namespace reel::internal {

// Walks a graph once, from inputs to outputs, and lets a rule replace each node.
class Rewriter {
 public:
  // Returns values that stand for the node's results, or none to keep the node, which it may have
  // changed.
  using Rule = absl::FunctionRef<ValueIds(Rewriter& rewriter, Node& node)>;

  // Prunes the graph afterwards.
  static void run(Function& graph, Rule rule);

  Function& graph() const { return graph_; }

  // The node that makes `value`, if any, and if it applies `op`.
  std::optional<Node> producer(ValueId value) const;
  std::optional<Node> producer(ValueId value, const Op& op) const;

  // Whether one node alone reads `value`, and the node that makes such a value.
  bool is_private(ValueId value) const { return uses_[value] == 1; }
  std::optional<Node> private_producer(ValueId value, const Op& op) const;

  // Adds a node, ahead of the current one, and returns its only result.
  ValueId emit(const Op& op, ValueIds inputs, Attributes attributes = {});
  // Adds a copy of a node of `owner`, with other inputs, and returns its results.
  ValueIds emit_like(const Function& owner, const Node& node, ValueIds inputs);
  // Adds a node as it is.
  void keep(Node node);
  ValueId reshape(ValueId value, Shape shape);

 private:
  explicit Rewriter(Function& graph);

  Function& graph_;
  std::vector<int> uses_;
  std::vector<int> producers_;
};

}  // namespace reel::internal
