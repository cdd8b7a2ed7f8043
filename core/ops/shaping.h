#pragma once

#include <cstdint>
#include <limits>
#include <vector>

#include "reel/core/tensor.h"

// Ops that rearrange elements. All but `concat`, `stack` and `contiguous` share their input's
// storage where its strides allow.
namespace reel {

// One extent may be -1, and is inferred.
Tensor reshape(const Tensor& x, const Shape& shape);

// Merges the axes from `first` to `last`, both included.
Tensor flatten(const Tensor& x, std::int64_t first = 0, std::int64_t last = -1);

// Adds an axis of extent 1, which is `axis` of the result.
Tensor expand_dims(const Tensor& x, std::int64_t axis);

// Removes every axis of extent 1, or the given ones.
Tensor squeeze(const Tensor& x);
Tensor squeeze(const Tensor& x, const Axes& axes);

// Reverses the axes, or puts them in the given order.
Tensor transpose(const Tensor& x);
Tensor transpose(const Tensor& x, const Axes& axes);

Tensor swapaxes(const Tensor& x, std::int64_t first, std::int64_t second);

// Swaps the last two axes.
Tensor transpose_last(const Tensor& x);

Tensor broadcast_to(const Tensor& x, const Shape& shape);

// Python's `start:stop:step` along `axis`: negative bounds count from the end, and bounds past
// either end are clipped. The step must be positive.
Tensor slice(const Tensor& x, std::int64_t axis, std::int64_t start,
             std::int64_t stop = std::numeric_limits<std::int64_t>::max(), std::int64_t step = 1);

// Joins tensors along an axis that they have, or along a new one.
Tensor concat(const std::vector<Tensor>& parts, std::int64_t axis = 0);
Tensor stack(const std::vector<Tensor>& parts, std::int64_t axis = 0);

// The same values, stored in row-major order.
Tensor contiguous(const Tensor& x);

// The same values, without history.
Tensor stop_gradient(const Tensor& x);

namespace internal {

// Applies `op`, which works along the last axis and keeps the rank, along `axis` instead.
template <typename Function>
Tensor along_axis(std::string_view name, const Tensor& x, std::int64_t axis, Function op) {
  axis = resolve_axis(name, axis, x.shape().size());
  return swapaxes(op(swapaxes(x, axis, -1)), axis, -1);
}

}  // namespace internal
}  // namespace reel
