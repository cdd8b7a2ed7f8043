#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "reel/core/ir/function.h"

namespace reel::internal {

struct ProbedGraph {
  Function graph;
  // Whether the function works, in another way, at some size outside the dimensions' ranges.
  bool has_other_cases = false;
};

// The graph of a function for any sizes of the named dimensions. C++ computes with plain integers,
// so this traces it at several sizes, by `trace_at`. It finds a formula for each integer that
// changed, and the range in which the graph still agrees with a trace. It first tries the
// `examples`, if any.
ProbedGraph probe_dimensions(const std::function<Function(const Sizes&)>& trace_at,
                             const std::vector<std::string>& names, const Sizes& examples = {});

// Throws kTrace, in the name of `caller`, for a range that only surrounds its example.
void check_ranges_are_of_use(std::string_view caller, const Function& graph);

}  // namespace reel::internal
