#include "reel/graph/trace/free_numbers.h"

#include <algorithm>
#include <ranges>

#include "reel/core/base/map_each.h"
#include "reel/core/dispatch/apply.h"
#include "reel/core/ir/primitives.h"
#include "reel/graph/compare.h"

namespace reel::internal {

FreeNumbers numbers_equal_to(const Function& graph, std::span<const double> reals) {
  FreeNumbers found;
  for (std::size_t i = 0; i < graph.nodes.size() && !reals.empty(); ++i) {
    const Node& node = graph.nodes[i];
    const double* value = node.op == &kScalar ? std::get_if<double>(&node.attributes[0]) : nullptr;
    if (value != nullptr && std::ranges::count(reals, *value) > 0) found.insert(i);
  }
  return found;
}

std::optional<FreeNumbers> differing_numbers(const Function& a, Function b) {
  FreeNumbers found;
  for (std::size_t i = 0; i < std::min(a.nodes.size(), b.nodes.size()); ++i) {
    const Node& earlier = a.nodes[i];
    Node& later = b.nodes[i];
    if (earlier.op != &kScalar || later.op != &kScalar ||
        same_attributes(earlier.attributes, later.attributes))
      continue;
    later.attributes[0] = earlier.attributes[0];
    found.insert(i);
  }
  return find_difference(a, b) ? std::nullopt : std::optional(found);
}

Function with_numbers_as_inputs(Function graph, const FreeNumbers& free) {
  for (const std::size_t i : free)
    graph.inputs.push_back({to_text("number", i), graph.nodes[i].results[0]});
  for (const std::size_t i : std::views::reverse(free)) graph.nodes.erase(graph.nodes.begin() + i);
  return graph;
}

std::vector<Tensor> values_of_numbers(const Function& graph, const FreeNumbers& free) {
  return map_each(free, [&](std::size_t i) {
    const Node& node = graph.nodes[i];
    return apply(kScalar, {}, node.attributes, graph.values[node.results[0]].device);
  });
}

}  // namespace reel::internal
