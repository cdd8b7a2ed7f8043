#pragma once

#include <optional>
#include <string>

#include "reel/graph/graph_data.h"

namespace reel::internal {

// Equality by bits, under which NaN equals itself and -0 differs from 0.
bool same_attributes(const Attributes& a, const Attributes& b);

// Where two pruned graphs differ, in words, or nothing if they compute the same.
std::optional<std::string> find_difference(const GraphData& a, const GraphData& b);

}  // namespace reel::internal
