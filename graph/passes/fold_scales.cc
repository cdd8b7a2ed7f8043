#include <algorithm>
#include <optional>
#include <vector>

#include "reel/core/ir/primitives.h"
#include "reel/graph/passes/passes.h"
#include "reel/graph/passes/rewriter.h"
#include "reel/graph/passes/steady.h"

namespace reel::internal {
namespace {

// The result of a convolution with a steady weight, after any views, and plus steady terms.
struct Convolved {
  Node convolution;
  std::vector<Node> after;
  Layout channels;  // Its elements' offsets are their channels.
};

class ScaleFolder {
 public:
  explicit ScaleFolder(const Function& graph) : is_steady_(find_steady_values(graph)) {}

  // Looks for `convolved * scale + shift`.
  ValueIds visit(Rewriter& rewriter, const Node& node) const {
    if (node.op != &kAdd || !is_steady(node.inputs[1])) return {};
    const std::optional<Node> product = rewriter.private_producer(node.inputs[0], kMultiply);
    if (!product || !is_steady(product->inputs[1])) return {};
    const Function& graph = rewriter.graph();
    const ValueId scale = product->inputs[1];
    const std::optional<Convolved> x = find(rewriter, product->inputs[0]);
    if (!x || !is_by_channel(graph, *x, scale) || x->channels.shape != graph.shape(node.results[0]))
      return {};

    const Node& convolution = x->convolution;
    const ValueId weight = rewriter.emit(
        kMultiply, {convolution.inputs[1], rewriter.reshape(scale, {graph.type(scale).count()})});
    ValueId result =
        rewriter.emit(kConvolution, {convolution.inputs[0], weight}, convolution.attributes);
    ValueId shift = node.inputs[1];
    for (const Node& step : x->after) {
      if (step.op->kind == OpKind::kView) {
        result = rewriter.emit(*step.op, {result}, step.attributes);
      } else {
        shift = rewriter.emit(*step.op, {shift, rewriter.emit(kMultiply, {step.inputs[1], scale})});
      }
    }
    return {rewriter.emit(kAdd, {result, shift})};
  }

 private:
  bool is_steady(ValueId value) const {
    return value < std::ssize(is_steady_) && is_steady_[value];
  }

  static bool is_by_channel(const Function& graph, const Convolved& x, ValueId value) {
    if (!broadcasts_to(graph.shape(value), x.channels.shape)) return false;
    const Layout own = Layout::dense(graph.type(value)).broadcast(x.channels.shape);
    for (std::size_t axis = 0; axis < own.shape.size(); ++axis) {
      if (own.shape[axis] > 1 && own.strides[axis] != x.channels.strides[axis]) return false;
    }
    return true;
  }

  std::optional<Convolved> find(const Rewriter& rewriter, ValueId value, int steps = 6) const {
    const Function& graph = rewriter.graph();
    const std::optional<Node> node = rewriter.producer(value);
    if (!node || !rewriter.is_private(value) || steps == 0) return std::nullopt;
    if (node->op == &kConvolution && is_steady(node->inputs[1]))
      return Convolved{*node, {}, {graph.type(value), {0, 0, 0, 1}}};
    const bool is_view = node->op == &kTranspose || node->op == &kReshape;
    if (!is_view && ((node->op != &kAdd && node->op != &kSubtract) || !is_steady(node->inputs[1])))
      return std::nullopt;
    std::optional<Convolved> x = find(rewriter, node->inputs[0], steps - 1);
    if (!x) return std::nullopt;
    if (is_view) {
      // The terms are gathered at the end, where they have to broadcast as they did.
      const auto moved = node->op->view(node->attributes, x->channels, graph.shape(value));
      if (!moved || (!x->after.empty() && x->after.back().op->kind != OpKind::kView))
        return std::nullopt;
      x->channels = *moved;
    } else if (!is_by_channel(graph, *x, node->inputs[1])) {
      return std::nullopt;
    }
    x->after.push_back(*node);
    return x;
  }

  std::vector<bool> is_steady_;
};

}  // namespace

void fold_scales(Function& graph) {
  if (std::ranges::count(graph.nodes, &kConvolution, &Node::op) == 0) return;
  const ScaleFolder folder(graph);
  Rewriter::run(graph,
                [&](Rewriter& rewriter, Node& node) { return folder.visit(rewriter, node); });
}

}  // namespace reel::internal
