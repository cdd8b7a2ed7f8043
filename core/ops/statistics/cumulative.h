#pragma once

#include <cstdint>

#include "reel/core/tensor/tensor.h"

// Running totals, of the flattened tensor or along `axis`. The dtype is that of `sum`.
namespace reel {

Tensor cumsum(const Tensor& x);
Tensor cumsum(const Tensor& x, std::int64_t axis);
Tensor cumprod(const Tensor& x);
Tensor cumprod(const Tensor& x, std::int64_t axis);

}  // namespace reel
