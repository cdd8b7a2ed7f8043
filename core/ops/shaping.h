#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "reel/core/tensor/tensor.h"

// Ops that rearrange elements. All but `contiguous` share their input's storage where its strides
// allow.
namespace reel {

namespace internal {
void check_rank(const Shape& shape, std::size_t rank);
}  // namespace internal

// The extents of a tensor that has `kRank` axes, to be named: `auto [b, t, c] = shape_of<3>(x)`.
// Throws kShape if it has another number.
template <std::size_t kRank>
std::array<std::int64_t, kRank> shape_of(const Tensor& x) {
  internal::check_rank(x.shape(), kRank);
  std::array<std::int64_t, kRank> extents{};
  for (std::size_t i = 0; i < kRank; ++i) extents[i] = x.shape()[i];
  return extents;
}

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

// Whether the first two axes of a grid are in the order of its vectors, as in PyTorch, or swapped,
// as in NumPy.
enum class Indexing : std::uint8_t { kIJ, kXY };

// For each vector, its values repeated over the grid that they all span.
std::vector<Tensor> meshgrid(const std::vector<Tensor>& vectors, Indexing indexing = Indexing::kIJ);

// The same values, stored in row-major order.
Tensor contiguous(const Tensor& x);

// The same values, without history.
Tensor stop_gradient(const Tensor& x);

}  // namespace reel
