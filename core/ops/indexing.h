#pragma once

#include <cstdint>
#include <string_view>

#include "reel/core/ops/operand.h"
#include "reel/core/tensor/tensor.h"

// Indices may have any integer dtype. Negative ones count from the end, and one out of range is a
// kIndex error.
namespace reel {
// Picks from the flattened tensor, or whole slices along `axis`, whose place the axes of `indices`
// take.
Tensor take(const Tensor& x, const Tensor& indices);
Tensor take(const Tensor& x, const Tensor& indices, std::int64_t axis);

// Picks elements along `axis`. `indices` has the rank of `x`, and broadcasts with it along the
// other axes.
Tensor take_along_axis(const Tensor& x, const Tensor& indices, std::int64_t axis);

// `x` with `updates` written over, or added to, what `take_along_axis` would pick, or what `take`
// would if `indices` has one axis. `updates` broadcasts to the shape of that. Where `scatter`
// writes one place twice the last write wins, and only it gets a gradient.
Tensor scatter(const Tensor& x, const Tensor& indices, const TensorOrScalar& updates,
               std::int64_t axis);
Tensor scatter_add(const Tensor& x, const Tensor& indices, const TensorOrScalar& updates,
                   std::int64_t axis);

// The `count` positions along `axis` from `start` on, which is an integer tensor of rank 0. So one
// plan serves every start. A slice that does not fit the axis is a kIndex error.
Tensor dynamic_slice(const Tensor& x, std::int64_t axis, const Tensor& start, std::int64_t count);

// `x` with `update` written over such a slice. Their shapes may differ only along `axis`.
Tensor dynamic_update_slice(const Tensor& x, const Tensor& update, std::int64_t axis,
                            const Tensor& start);

// A new last axis of `classes` positions, with 1 at each label. Labels cannot be negative.
Tensor one_hot(const Tensor& labels, std::int64_t classes, DType dtype = DType::kF32);

namespace internal {

struct OpSpec;

// A primitive that combines updates with the places of its first input that indices name.
OpSpec putting(std::string_view name);

// Indices that must not count from the end, with `if_negative` in place of each that would. They
// have 32 or 64 bits. Throws in the name of `name` unless they are integers.
Tensor from_the_start(std::string_view name, const Tensor& indices, std::int32_t if_negative);

// For the indices of a primitive: the number of each of their rows, from 1 on.
Tensor turn_numbers(const Tensor& indices);
// For each of the `extent` places that they may name: the number of the last to name it, or 0.
Tensor last_turns(const Tensor& indices, std::int64_t extent);

}  // namespace internal
}  // namespace reel
