#pragma once

#include <cstddef>

#include "reel/core/ir/function.h"

namespace reel::internal {

// A hash of what a Function computes. At a size of 1, ordinary code leaves out reshapes, sums and
// the like that would do nothing, so the hash passes over those.
std::size_t fingerprint(const Function& function);

}  // namespace reel::internal
