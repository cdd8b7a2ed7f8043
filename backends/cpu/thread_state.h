#pragma once

#include <cstddef>
#include <cstdint>

#include "reel/core/base/platform/processor.h"

// What a thread needs in order to run kernels.
namespace reel::internal::cpu {

inline constexpr std::int64_t kScratchBytes = std::int64_t{2} << 20;

// Working memory for the kernel that the calling thread is running, aligned to a cache line. The
// first call on a thread allocates it.
std::byte* thread_scratch();

// More of it, which only the product routines use, so that a kernel may call them.
inline constexpr std::int64_t kPanelBytes = 128 << 10;
inline std::byte* thread_panels() { return thread_scratch() + kScratchBytes; }

// And more, for the temporaries of the band of rows that the thread is working on.
inline constexpr std::int64_t kBandArenaBytes = std::int64_t{2} << 20;
inline std::byte* thread_band_arena() { return thread_panels() + kPanelBytes; }

}  // namespace reel::internal::cpu
