#pragma once

#include <string>
#include <vector>

#include "reel/reel.h"

namespace reel::test {

struct ExportedCase {
  std::string name;
  Graph graph;
  std::vector<Tensor> inputs;
};

// Each row of the op table on floats, with its gradient, and on integers. Then models with named
// dimensions.
std::vector<ExportedCase> exported_cases();

// Graphs on the inputs at which runtimes differ: NaN, infinities, and the ends of each dtype.
std::vector<ExportedCase> edge_cases();

}  // namespace reel::test
