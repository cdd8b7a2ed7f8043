#pragma once

#include <cstddef>
#include <cstdint>

#include "reel/graph/plan/plan.h"

namespace reel::internal {

// (operands...; bands): a step that runs its one body for each band of rows, in any order. Each
// operand is `[bands, bytes]`, and the body's buffers are their parts for one band.
extern const Op kBands;

// The limits of such a step: on the temporaries of its body, and on its operands.
inline constexpr std::int64_t kMostBandBytes = 2 << 20;
inline constexpr std::size_t kMostBandOperands = 128;

// Joins large steps that work row by row, such as a product, its activation and a norm, so that a
// band of rows goes through them all while it is in one core's cache. What passes only between them
// is never stored whole. `is_in_loop` says that the plan is a loop's body.
void join_in_bands(Plan& plan, bool is_in_loop);

}  // namespace reel::internal
