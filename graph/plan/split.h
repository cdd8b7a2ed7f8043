#pragma once

#include <optional>
#include <vector>

#include "reel/core/ir/function.h"

namespace reel::internal {

// A part of a graph that runs on one device, or one move between two. It takes and gives values of
// the whole graph.
struct Piece {
  Device device;
  ValueIds inputs;
  ValueIds outputs;
  std::optional<Function> graph;  // A move has none.
};

// Whether the graph has values on more than one device. Throws kDevice if a body has.
bool spans_devices(const Function& graph);

// Cuts an optimised graph at its moves, into pieces that are right in the order given. Its inputs
// and draws become inputs of the pieces. Those that write Variables come last, one to a device,
// and nothing in them can fail.
std::vector<Piece> split_by_device(const Function& graph);

}  // namespace reel::internal
