#pragma once

#include <optional>

#include "reel/core/tensor/scalar.h"
#include "reel/core/tensor/tensor.h"

// Ops whose results have as many elements as the values call for. A graph's shapes are fixed, so
// under `compile`, `vmap` or a Tape each needs a size, and is a kTrace error without one. Indices
// and counts are i32.
namespace reel {

// Room for a result.
struct SizeOptions {
  std::int64_t size;
  Scalar fill = 0;  // What follows the last element that was found.
};

// A result with `size` positions along its first axis.
struct Padded {
  Tensor values;
  Tensor count;  // How many were found. If that is above `size`, the later ones are left out.
};

// A row of indices for each element that is not zero, in row-major order.
Tensor nonzero(const Tensor& x);
Padded nonzero(const Tensor& x, const SizeOptions& options);

// The elements of `x` where the bool `mask` holds, in row-major order. The two broadcast.
Tensor masked_select(const Tensor& x, const Tensor& mask);
Padded masked_select(const Tensor& x, const Tensor& mask, const SizeOptions& options);

// The distinct elements in ascending order. All NaNs count as one, which comes last.
Tensor unique(const Tensor& x);
Padded unique(const Tensor& x, const SizeOptions& options);

// What `unique_all` gives. With a size, `indices` and `counts` are padded with zeros.
struct Unique {
  Tensor values;
  Tensor indices;  // Where each value first occurs in the flattened tensor.
  Tensor inverse;  // For each element of the tensor, the position of its value.
  Tensor counts;   // How often each value occurs.
  Tensor count;    // How many values there are.
};
Unique unique_all(const Tensor& x);
Unique unique_all(const Tensor& x, const SizeOptions& options);

// For `bincount`.
struct BincountOptions {
  Tensor weights = {};  // What each element adds in place of 1.
  // How many bins there are. Without it, they end at the largest element, or at `minlength`.
  std::optional<std::int64_t> size = {};
  std::int64_t minlength = 0;
};

// How often each of 0, 1, ... occurs in a vector of integers. One that has no bin is a kIndex
// error.
Tensor bincount(const Tensor& x, const BincountOptions& options = {});

}  // namespace reel
