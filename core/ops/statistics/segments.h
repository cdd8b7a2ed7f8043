#pragma once

#include <cstdint>

#include "reel/core/tensor/tensor.h"

// Reductions of the rows of `x` that share a number, as a graph network gathers messages. `ids`
// has an integer for each position of the first axis, in any order. One that is negative, or
// `count` or more, is a kIndex error.
namespace reel {

// Each gives `count` rows, and zeros for a segment that has no rows. Ties for a maximum share its
// gradient evenly.
Tensor segment_sum(const Tensor& x, const Tensor& ids, std::int64_t count);
Tensor segment_mean(const Tensor& x, const Tensor& ids, std::int64_t count);
Tensor segment_max(const Tensor& x, const Tensor& ids, std::int64_t count);

// A tensor like `x`, with the softmax of each segment down the first axis.
Tensor segment_softmax(const Tensor& x, const Tensor& ids, std::int64_t count);

}  // namespace reel
