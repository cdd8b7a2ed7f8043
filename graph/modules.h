#pragma once

#include <string_view>
#include <vector>

#include "reel/core/ir/function.h"

namespace reel::internal {

// The path of the module that each node belongs to, such as "experts.0.3", or "" at the top.
//
// A module's forward pass is an ordinary function, which a trace cannot see, so this goes by the
// Variables' names. A node that reads a module's Variable is that module's. Any other belongs to
// the smallest module that holds both what feeds it and what it feeds.
std::vector<std::string_view> find_modules(const Function& graph);

// Whether `name` is `module` itself or a path below it.
bool is_within(std::string_view name, std::string_view module);

}  // namespace reel::internal
