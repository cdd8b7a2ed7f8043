#pragma once

#include <concepts>
#include <string_view>
#include <vector>

#include "reel/core/tensor/tensor.h"

namespace reel {

// NumPy's einsum, such as `einsum("...ij,...jk->...ik", a, b)`. Without `->` the result has the
// ellipsis, then the letters that appear once, in alphabetical order. Up to 64 operands are
// multiplied two at a time, in an order that keeps the work small.
Tensor einsum(std::string_view equation, const std::vector<Tensor>& operands);

Tensor einsum(std::string_view equation, const std::convertible_to<Tensor> auto&... operands) {
  return einsum(equation, std::vector<Tensor>{operands...});
}

}  // namespace reel
