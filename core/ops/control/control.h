#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string_view>

#include "reel/core/tensor/tensor_data.h"

// Loops and branches on flat lists of tensors. Each traces its C++ functions once, into bodies, and
// then applies one op, so eager and compiled code do the same.
namespace reel::internal {

// One turn of a loop. It gives the next carries, and then any values to stack.
using Turn =
    std::function<Tensors(std::span<const Tensor> carries, std::span<const Tensor> slices)>;

// Takes `turns` turns, each with one position of the first axis of each sequence. Returns the last
// carries, and then the stacked values. Errors are in the name of `name`.
Tensors scan_tensors(std::string_view name, const Turn& turn, std::span<const Tensor> carries,
                     std::span<const Tensor> sequences, std::int64_t turns, bool reverse = false);

// Takes turns for as long as the first carry, a bool of rank 0, holds. Returns the last carries.
Tensors while_tensors(const Turn& turn, std::span<const Tensor> carries,
                      std::optional<std::int64_t> max_turns = {});

// The results of one of the two functions, as a bool of rank 0 chooses.
Tensors cond_tensors(const Tensor& predicate, const std::function<Tensors()>& if_true,
                     const std::function<Tensors()>& if_false);

// A bool tensor of one element, at rank 0. Throws for any other, which the error calls `role`.
Tensor as_predicate(std::string_view role, const Tensor& x);

}  // namespace reel::internal
