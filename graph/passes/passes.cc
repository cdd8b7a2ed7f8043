#include "reel/graph/passes/passes.h"

#include <algorithm>

#include "reel/core/dispatch/apply.h"
#include "reel/core/dispatch/bodies.h"

namespace reel::internal {
namespace {

void run_on_bodies(Function& graph, void (*pass)(Function&)) {
  for (Node& node : graph.nodes) {
    if (!node.op->is_control) continue;
    for_each_body(node.attributes, [&](Body& body) {
      Function copy = *body;
      pass(copy);
      body = as_body(std::move(copy));
    });
  }
}

// Inner bodies come first, so that what leaves them can go on to leave the outer ones.
void restructure(Function& graph) {
  simplify(graph);
  if (std::ranges::none_of(graph.nodes, [](const Node& node) { return node.op->is_control; }))
    return;
  merge_scans(graph);
  drop_unused_results(graph);
  run_on_bodies(graph, restructure);
  lift_constants(graph);
  hoist_from_loops(graph);
  drop_unused_results(graph);
  simplify(graph);
}

void fuse_everywhere(Function& graph) {
  fold_conditions(graph);
  keep_rows_sparse(graph);
  fuse_products(graph);
  run_on_bodies(graph, fuse_everywhere);
}

// These decide on the order of the nodes and on their copies, and so come last.
void arrange(Function& graph) {
  write_in_place(graph);
  repeat_cheap_ops(graph);
  run_on_bodies(graph, arrange);
}

}  // namespace

// The dispatcher does the work, by the rules that it follows for eager code.
void legalize(Function& graph) {
  const auto is_legal = [&](const Node& node) {
    return runs_in_plans({*node.op, node.attributes, graph.types_of(node.inputs)},
                         graph.values[node.results[0]].device);
  };
  if (!std::ranges::all_of(graph.nodes, is_legal)) {
    graph = rebuilt(graph, [](const Node& node, std::span<const Tensor> operands, Device device) {
      const ScopedValue legalizing(context.legalizes, true);
      return apply_all(*node.op, operands, node.attributes, device);
    });
  }
  run_on_bodies(graph, legalize);
}

Function optimize(Function graph) {
  legalize(graph);
  restructure(graph);
  fold_scales(graph);
  fuse_everywhere(graph);
  prepare_weights(graph);
  arrange(graph);
  return graph;
}

}  // namespace reel::internal
