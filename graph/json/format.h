#pragma once

#include <string_view>

// What the writer and the reader of graph files agree on. docs/graph_format.md describes the
// format.
namespace reel::internal {

inline constexpr std::string_view kGraphFormat = "reel-graph";
inline constexpr int kGraphVersion = 2;

}  // namespace reel::internal
