#pragma once

#include <cstdint>

#include "reel/core/tensor/tensor.h"

// Ops that rearrange elements. All but `contiguous` share their input's storage where its strides
// allow.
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

// Swaps two axes.
Tensor swapaxes(const Tensor& x, std::int64_t first, std::int64_t second);

// Makes axis `source` axis `destination`, and keeps the others in order.
Tensor moveaxis(const Tensor& x, std::int64_t source, std::int64_t destination);

// Swaps the last two axes.
Tensor transpose_last(const Tensor& x);

// Repeats `x` along its axes of extent 1, and along new leading ones.
Tensor broadcast_to(const Tensor& x, const Shape& shape);

// The same values, stored in row-major order.
Tensor contiguous(const Tensor& x);

// The same values, without history.
Tensor stop_gradient(const Tensor& x);

}  // namespace reel
