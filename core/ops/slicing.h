#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <vector>

#include "reel/core/tensor/tensor.h"

// Ops that give parts of a tensor. They share its storage.
namespace reel {

// Python's `start:stop:step` along `axis`: negative bounds count from the end, bounds past either
// end are clipped, and a negative step goes backwards. Give `{}` to leave a bound out.
Tensor slice(const Tensor& x, std::int64_t axis, std::optional<std::int64_t> start,
             std::optional<std::int64_t> stop = {}, std::int64_t step = 1);

// One position along `axis`, without that axis.
Tensor select(const Tensor& x, std::int64_t axis, std::int64_t index);

// Reverses the order along every axis, or along the given ones.
Tensor flip(const Tensor& x);
Tensor flip(const Tensor& x, const Axes& axes);

// As in NumPy: `sections` equal parts, or the parts between the positions `cuts`.
std::vector<Tensor> split(const Tensor& x, const std::vector<std::int64_t>& cuts,
                          std::int64_t axis = 0);

namespace internal {
std::vector<Tensor> split_evenly(const Tensor& x, std::int64_t sections, std::int64_t axis);
}  // namespace internal

// A template, so that a list of one cut is not taken for a number.
std::vector<Tensor> split(const Tensor& x, std::integral auto sections, std::int64_t axis = 0) {
  return internal::split_evenly(x, static_cast<std::int64_t>(sections), axis);
}

// As in PyTorch: up to `count` parts of one size, of which the last may be shorter.
std::vector<Tensor> chunk(const Tensor& x, std::int64_t count, std::int64_t axis = 0);

// Every position along `axis`, without that axis.
std::vector<Tensor> unstack(const Tensor& x, std::int64_t axis = 0);

}  // namespace reel
