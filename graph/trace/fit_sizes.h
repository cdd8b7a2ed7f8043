#pragma once

#include <vector>

#include "reel/core/ir/function.h"

namespace reel::internal {

// One trace of a function, with the size that each dimension had in it.
struct Probe {
  Sizes sizes;
  const Function* graph;
};

struct FittedSizes {
  Function graph;
  // Formulas in it whose rounding more probes should confirm.
  std::vector<Size> guesses;
};

// The first probe's graph, with a formula for each integer that differs among the probes, which
// differ in nothing else. An op's own rule gives its result's extents. Only what the user's C++
// computed is matched against earlier sizes. Throws kTrace if there is an integer that nothing
// explains.
FittedSizes fit_sizes(const std::vector<Probe>& probes);

}  // namespace reel::internal
