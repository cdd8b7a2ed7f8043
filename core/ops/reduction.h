#pragma once

#include "reel/core/base/arguments.h"
#include "reel/core/tensor/tensor.h"

// Each reduces over every axis, or over `axes`. With `keepdims` those stay, with an extent of 1.
namespace reel {

// Bool and i8 give i32, and u8 gives u32. Any other dtype is kept.
Tensor sum(const Tensor& x);
Tensor sum(const Tensor& x, const Axes& axes, internal::Bool keepdims = false);
Tensor prod(const Tensor& x);
Tensor prod(const Tensor& x, const Axes& axes, internal::Bool keepdims = false);

// NaN if any element is NaN. Ties share the gradient evenly.
Tensor max(const Tensor& x);
Tensor max(const Tensor& x, const Axes& axes, internal::Bool keepdims = false);
Tensor min(const Tensor& x);
Tensor min(const Tensor& x, const Axes& axes, internal::Bool keepdims = false);

// Whether some element, or each, is other than zero.
Tensor any(const Tensor& x);
Tensor any(const Tensor& x, const Axes& axes, internal::Bool keepdims = false);
Tensor all(const Tensor& x);
Tensor all(const Tensor& x, const Axes& axes, internal::Bool keepdims = false);

namespace internal {

inline Axes every_axis(const Tensor& x) { return all_axes(x.shape().size()); }

// `x` in the dtype of its sum.
Tensor countable(const Tensor& x);

// How many elements go into each result of a reduction. Throws in the name of `op`.
std::int64_t reduced_count(std::string_view op, const Tensor& x, const Axes& axes);

// Undoes a broadcast from `shape`, by summing over the axes that it stretched or added.
Tensor sum_to(const Tensor& x, const Shape& shape);

// A result of reducing `shape` over the sorted `axes`, as it would be with `keepdims`.
Tensor with_reduced_axes(const Tensor& reduced, const Shape& shape, const Shape& axes);

// `shape` after a reduction over the sorted `axes`.
Shape reduced_shape(const Shape& shape, const Shape& axes, bool keepdims);

}  // namespace internal
}  // namespace reel
