#pragma once

#include <functional>
#include <vector>

#include "reel/core/base/files/json.h"
#include "reel/core/ir/size.h"

namespace reel::internal {

// An integer of a graph file: a number, or a formula of dimensions.
Size as_size(const Json& value, std::string_view role);

// The nodes of version 2 that stand for one of version 1. `extent_of` gives an extent of the value
// that has a name.
std::vector<Json> upgraded_node(
    Json node, const std::function<Size(const Json& name, std::int64_t axis)>& extent_of);

}  // namespace reel::internal
