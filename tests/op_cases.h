#pragma once

#include <string>
#include <vector>

#include "tests/support.h"

namespace reel {

// One use of some ops. Each case goes through every check of core/op_table_test.cc.
struct OpCase {
  std::string name;
  std::vector<Shape> shapes;
  Function function;
  bool positive = false;  // Whether the inputs must be.

  // Values that stay clear of zero and of one another, where ops have kinks.
  std::vector<Tensor> inputs(DType dtype) const;
};

const std::vector<OpCase>& op_cases();

}  // namespace reel
