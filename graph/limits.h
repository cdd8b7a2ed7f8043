#pragma once

#include <cstddef>

#include "reel/core/ir/function.h"

// What a graph in a file may not pass, so that an absurd one is refused before it runs.
namespace reel::internal {

inline constexpr std::size_t kMostSavedDimensions = 64;
inline constexpr std::int64_t kLargestExample = 1 << 20;
// How many bodies may lie one inside another.
inline constexpr std::size_t kDeepestNesting = 32;

// Throws kShape for a tensor of over 64 axes or 256 GiB. An extent of 0 counts as 1.
void check_size(const TensorType& type);

// The same for a value with its dimensions at `smallest`, where an extent may also fall below 0.
void check_size(const Value& value, const Sizes& smallest);

void check_dimension_count(std::size_t count, std::size_t most);

}  // namespace reel::internal
