#pragma once

#include <cstdint>

#include "reel/core/tensor.h"

// Indices may have any integer dtype, and are returned as i32. In an ordering, NaN is the largest
// value, and of equal values the first comes first.
namespace reel {

struct TopK {
  Tensor values;
  Tensor indices;
};

// The `k` largest elements along `axis` in descending order, or the smallest in ascending order.
TopK topk(const Tensor& x, std::int64_t k, std::int64_t axis = -1, bool largest = true);

// The position of the largest or smallest element, in the flattened tensor or along `axis`. As in
// NumPy, both give the first NaN if there is one.
Tensor argmax(const Tensor& x);
Tensor argmax(const Tensor& x, std::int64_t axis, bool keepdims = false);
Tensor argmin(const Tensor& x);
Tensor argmin(const Tensor& x, std::int64_t axis, bool keepdims = false);

// Picks elements along `axis`. `indices` has the rank of `x`, and broadcasts with it along the
// other axes. Negative indices count from the end, and one out of range is a kIndex error.
Tensor take_along_axis(const Tensor& x, const Tensor& indices, std::int64_t axis);

}  // namespace reel
