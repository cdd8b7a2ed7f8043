#pragma once

#include "reel/core/ir/op.h"

// Products in which each row has a matrix of its own choice, as in a mixture of experts.
namespace reel::internal {

// Row r goes with matrix number `route[r]`, and with zeros if there is none. The kernels
// are fast where equal numbers stand together.
extern const Op kRoutedMatmul;  // (x, route, matrices...; transpose_b)
extern const Op kRoutedOuter;   // (a, route, b; count): for each number, its rows of a' b

}  // namespace reel::internal
