#pragma once

#include <cstddef>

#include "reel/graph/graph_data.h"

// What a graph in a file may not pass, so that an absurd one is refused before it runs.
namespace reel::internal {

inline constexpr std::size_t kMostSavedDimensions = 64;

// Throws kShape for a tensor of over 64 axes or 256 GiB. An extent of 0 counts as 1.
void check_size(const TensorType& type);

// The same for a value with each named dimension at 1.
void check_size(const GraphData& graph, ValueId value);

void check_dimension_count(std::size_t count, std::size_t most);

}  // namespace reel::internal
