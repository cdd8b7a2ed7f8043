#pragma once

#include <cstdint>
#include <limits>
#include <span>
#include <vector>

namespace reel::internal {

// A buffer that is needed from moment `first` to moment `last`, both included.
struct Lifetime {
  std::int64_t bytes;
  int first;
  int last;
};

struct Arena {
  std::int64_t bytes = 0;
  std::vector<std::int64_t> offsets;
};

// Places the buffers, each at a multiple of `alignment`, so that no two that are needed at one
// moment overlap. Takes O(n log n) time. A buffer that fits `block_bytes` does not cross a multiple
// of that, so the arena can be cut there.
Arena plan_arena(std::span<const Lifetime> buffers, std::int64_t alignment,
                 std::int64_t block_bytes = std::numeric_limits<std::int64_t>::max());

}  // namespace reel::internal
