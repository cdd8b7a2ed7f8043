#pragma once

#include "reel/core/tensor.h"

// Each reduces over every axis, or over `axes`. With `keepdims` those stay, with an extent of 1.
namespace reel {

// A bool tensor is counted, as i32.
Tensor sum(const Tensor& x);
Tensor sum(const Tensor& x, const Axes& axes, bool keepdims = false);

Tensor mean(const Tensor& x);
Tensor mean(const Tensor& x, const Axes& axes, bool keepdims = false);

// NaN if any element is NaN. Ties share the gradient evenly.
Tensor max(const Tensor& x);
Tensor max(const Tensor& x, const Axes& axes, bool keepdims = false);
Tensor min(const Tensor& x);
Tensor min(const Tensor& x, const Axes& axes, bool keepdims = false);

// log(sum(exp(x))), without overflow.
Tensor logsumexp(const Tensor& x);
Tensor logsumexp(const Tensor& x, const Axes& axes, bool keepdims = false);

namespace internal {

// Undoes a broadcast from `shape`, by summing over the axes that it stretched or added.
Tensor sum_to(const Tensor& x, const Shape& shape);

// A result of reducing `shape` over the sorted `axes`, as it would be with `keepdims`.
Tensor with_reduced_axes(const Tensor& reduced, const Shape& shape, const Shape& axes);

// `shape` after a reduction over the sorted `axes`.
Shape reduced_shape(const Shape& shape, const Shape& axes, bool keepdims);

}  // namespace internal
}  // namespace reel
