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

}  // namespace reel::test
