#pragma once

#include "reel/core/ir/op.h"

// A product in two parts, so that the first need not be repeated while a weight stays the same.
// Only a pass makes these.
namespace reel::internal {

// (b; transpose_b, instruction_set): the matrix, in the order in which the device's products read
// it. It has the same number of rows, and columns up to a multiple of kPanelColumns.
extern const Op kPanels;

// (a, panels, perhaps an addend; transpose_a, columns): as kMatmul or kMatmulAdd, of two matrices.
extern const Op kPanelProduct;

inline constexpr std::int64_t kPanelColumns = 64;

}  // namespace reel::internal
