#pragma once

#include "reel/core/dispatch/history.h"
#include "reel/core/ir/flow.h"

namespace reel::internal {

// The gradients of a scan's `wanted` operands, from those of its results. They come from two more
// scans: the first repeats it and stacks the values that the derivative needs, and the second goes
// through those the other way. A plan merges the first with the scan itself.
Tensors pull_back_scan(const Entry& entry, const Mask& wanted, std::span<const Tensor> incoming);

}  // namespace reel::internal
