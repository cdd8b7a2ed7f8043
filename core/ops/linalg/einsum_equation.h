#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "reel/core/tensor/shape.h"

namespace reel::internal {

// A label for each axis of a tensor. A letter's is its character, and the axes of an ellipsis count
// down from kLabelCount - 1 at the last.
using Labels = Shape;
inline constexpr std::int64_t kLabelCount = 192;

struct Equation {
  std::vector<Labels> inputs;
  Labels output;
  std::vector<std::int64_t> extents;  // By label. An operand may have 1 instead, and broadcasts.
};

// Throws unless the text is an equation that suits operands of these shapes.
Equation parse_equation(std::string_view text, std::span<const Shape> shapes);

}  // namespace reel::internal
