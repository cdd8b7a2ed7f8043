#pragma once

#include <optional>
#include <span>

#include "reel/graph/plan/plan.h"

// How lowering chooses the order of a result's axes in memory. An order lists them from the
// outermost to the innermost.
namespace reel::internal {

// The layout of a whole buffer whose axes are in this order.
Layout in_order(const TensorType& type, const Shape& order);

// The order of the largest of the operands that have one, if no other as large has another.
std::optional<Shape> common_order(std::span<const Operand> operands);

// A layout for a reshape of `source` whose innermost axis is the one that takes in the source's. It
// is none if that would be the last axis anyway.
std::optional<Layout> with_same_innermost(const Layout& source, const TensorType& result);

}  // namespace reel::internal
