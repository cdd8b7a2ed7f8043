#pragma once

#include <optional>
#include <string>

#include "reel/core/ir/function.h"

namespace reel::internal {

// Equality by bits, under which NaN equals itself and -0 differs from 0. Bodies are equal if their
// nodes are.
bool same_attributes(const Attributes& a, const Attributes& b);

// A hash that agrees with that. Of a body it takes only the number of nodes.
std::size_t hash_of(const Attribute& attribute);

// Whether a node leaves each element of its first input where it was, and so is at most a reshape.
bool is_idle(const Function& owner, const Node& node);

enum class Compared : std::uint8_t { kAll, kAllButIntegers };

// Where two pruned Functions differ, in words, or nothing if they compute the same.
std::optional<std::string> find_difference(const Function& a, const Function& b,
                                           Compared compared = Compared::kAll);

// A node's op and attributes, for an error.
std::string describe(const Node& node);

}  // namespace reel::internal
