#pragma once

#include <cstddef>

namespace reel::internal {

inline constexpr std::size_t kCacheLine = 64;

// Host memory, aligned to a cache line. Each thread keeps a bounded stock of freed blocks, so a
// loop that repeats its allocations stops asking the system. Throws kOutOfMemory.
void* pool_allocate(std::size_t bytes);

// `bytes` must be what was asked for. Any thread may free a block.
void pool_free(void* block, std::size_t bytes) noexcept;

}  // namespace reel::internal
