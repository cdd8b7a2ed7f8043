#include "reel/backends/cpu/thread_state.h"

#include "reel/core/base/memory_pool.h"
#include "reel/core/base/platform/per_thread.h"

namespace reel::internal::cpu {
namespace {

struct Scratch {
  static constexpr std::int64_t kBytes = kScratchBytes + kPanelBytes + kBandArenaBytes;

  Scratch() = default;
  ~Scratch() { pool_free(block, kBytes); }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  void* block = pool_allocate(kBytes);
};

}  // namespace

std::byte* thread_scratch() { return static_cast<std::byte*>(per_thread<Scratch>().block); }

}  // namespace reel::internal::cpu
