#pragma once

#include <vector>

#include "reel/core/base/arguments.h"
#include "reel/core/tensor/tensor.h"

// Order statistics of floating-point tensors, over every axis or over `axes`. As in NumPy, they
// interpolate linearly between two elements, and are NaN if any element is NaN.
namespace reel {

Tensor median(const Tensor& x);
Tensor median(const Tensor& x, const Axes& axes, internal::Bool keepdims = false);

// The value that a share `q` of the elements lie below, for `q` from 0 to 1.
Tensor quantile(const Tensor& x, double q);
Tensor quantile(const Tensor& x, double q, const Axes& axes, internal::Bool keepdims = false);

// Several of those from one sort, along a new first axis.
Tensor quantile(const Tensor& x, const std::vector<double>& q);
Tensor quantile(const Tensor& x, const std::vector<double>& q, const Axes& axes,
                internal::Bool keepdims = false);

}  // namespace reel
