#pragma once

#include "reel/core/ir/op.h"

// A product that adds whole rows, such as a bias, on the way out. Only a pass makes it.
namespace reel::internal {

extern const Op kMatmulAdd;  // (a, b, addend; transpose_a, transpose_b)

// Whether a product can add it on the way out: it has whole rows, which broadcast to the result.
bool is_row_addend(const Shape& addend, const Shape& result);

}  // namespace reel::internal
