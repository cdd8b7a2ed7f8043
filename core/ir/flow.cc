#include "reel/core/ir/flow.h"

#include <algorithm>

namespace reel::internal {
namespace {

// A search through the values and the nodes, which are numbered after the values.
Reach search(const Function& body, const Mask& from, const Flow& flow, bool forwards) {
  const auto values = static_cast<int>(body.values.size());
  std::vector<SmallVector<int, 2>> next(values + body.nodes.size());
  const auto link = [&](int source, int target) {
    forwards ? next[source].push_back(target) : next[target].push_back(source);
  };
  for (int index = 0; index < std::ssize(body.nodes); ++index) {
    const Node& node = body.nodes[index];
    if (flow.of_derivatives && (node.op->stops_gradient || !node.passes_gradient)) continue;
    for (const ValueId input : node.inputs) link(input, values + index);
    for (const ValueId result : node.results) link(values + index, result);
  }
  // An output has a vertex of its own, since one value may be several outputs.
  const auto first_output = static_cast<int>(next.size());
  next.resize(next.size() + body.outputs.size());
  for (int i = 0; i < std::ssize(body.outputs); ++i) link(body.outputs[i].value, first_output + i);
  for (int i = 0; std::cmp_less(i, flow.carries); ++i) {
    // With no turns, a carry's first value is its last.
    link(first_output + i, body.inputs[i].value);
    link(body.inputs[i].value, first_output + i);
  }

  std::vector<bool> seen(next.size());
  std::vector<int> waiting;
  for (int i = 0; i < std::ssize(from); ++i) {
    if (from[i]) waiting.push_back(forwards ? body.inputs[i].value : first_output + i);
  }
  while (!waiting.empty()) {
    const int vertex = waiting.back();
    waiting.pop_back();
    const bool is_closed =
        flow.of_derivatives && vertex < values && !is_inexact(body.type(vertex).dtype);
    if (is_closed || seen[vertex]) continue;
    seen[vertex] = true;
    waiting.insert(waiting.end(), next[vertex].begin(), next[vertex].end());
  }

  Reach reach{{seen.begin(), seen.begin() + values}, {}, {seen.begin() + first_output, seen.end()}};
  for (const Port& input : body.inputs) reach.inputs.push_back(seen[input.value]);
  return reach;
}

}  // namespace

Reach reach_forwards(const Function& body, const Mask& from, const Flow& flow) {
  return search(body, from, flow, /*forwards=*/true);
}

Reach reach_backwards(const Function& body, const Mask& from, const Flow& flow) {
  return search(body, from, flow, /*forwards=*/false);
}

std::int64_t count_picked(const Mask& mask, std::size_t first, std::size_t last) {
  return std::count(mask.begin() + first, mask.begin() + last, true);
}

}  // namespace reel::internal
