#pragma once

#include <cstdint>

#include "reel/core/base/arguments.h"
#include "reel/core/tensor/tensor.h"

// NaN is the largest value, -0 equals 0, and equal values keep their order. Indices are i32.
namespace reel {

// The elements in order along `axis`, and the positions that they come from.
Tensor sort(const Tensor& x, std::int64_t axis = -1, bool descending = false);
Tensor argsort(const Tensor& x, std::int64_t axis = -1, bool descending = false);

// What `topk` gives.
struct TopK {
  Tensor values;
  Tensor indices;
};

// The `k` largest elements along `axis` in descending order, or the smallest in ascending order.
TopK topk(const Tensor& x, std::int64_t k, std::int64_t axis = -1, bool largest = true);

// Which end of a run of equal elements `searchsorted` gives.
enum class Side : std::uint8_t { kLeft, kRight };

// Where each of `values` would go in the ascending last axis of `sorted`. That has one axis, or
// else leading axes that broadcast with those of `values`.
Tensor searchsorted(const Tensor& sorted, const Tensor& values, Side side = Side::kLeft);

// The position of the largest or smallest element, in the flattened tensor or along `axis`. As in
// NumPy, both give the first NaN if there is one.
Tensor argmax(const Tensor& x);
Tensor argmax(const Tensor& x, std::int64_t axis, internal::Bool keepdims = false);
Tensor argmin(const Tensor& x);
Tensor argmin(const Tensor& x, std::int64_t axis, internal::Bool keepdims = false);

}  // namespace reel
