#pragma once

#include <optional>
#include <span>

#include "reel/core/ir/op.h"

namespace reel::internal {

// Where the optional inputs of kAttention or kAttentionBackward are. Those that a call has follow
// its other inputs in this order, and their dtypes tell them apart. The first two are
// `[batch, heads, queries, ...]`, and each of those three extents may be 1.
struct AttentionExtras {
  // `count` is the number of inputs, and `dtype_of` gives the dtype of each.
  AttentionExtras(bool is_backward, std::size_t count, const auto& dtype_of)
      : end(is_backward ? 4 : 3) {
    const auto next_if = [&](auto suits) {
      return end < count && suits(dtype_of(end)) ? std::optional(end++) : std::nullopt;
    };
    mask = next_if([](DType dtype) { return !is_integer(dtype); });
    seen = next_if([](DType dtype) { return dtype == DType::kI32; });
    draw = next_if([](DType dtype) { return dtype == DType::kU32; });
  }

  // With a last axis for the keys: bools that are true where a query may look, or numbers that are
  // added to the scores.
  std::optional<std::size_t> mask;
  // With a last axis of 1: how many of the keys, from the first on, each query may see.
  std::optional<std::size_t> seen;
  // The position of dropout's random draw, which has the shape of the scores.
  std::optional<std::size_t> draw;
  std::size_t end;  // Of all the inputs that it recognises.
};

// The gradient of a mask of numbers, from the inputs and attributes of kAttentionBackward.
Tensor attention_mask_gradient(const Attributes& attributes, std::span<const Tensor> inputs);

}  // namespace reel::internal
