#include "reel/backends/cpu/thread_state.h"

#include <memory>

#include "reel/core/memory_pool.h"

namespace reel::internal::cpu {
namespace {

// Apart from its owner, so that a kernel run by a later destructor finds null, not a freed block.
constinit thread_local std::byte* scratch = nullptr;

void release(std::byte* block) {
  scratch = nullptr;
  pool_free(block, kScratchBytes + kPanelBytes);
}

}  // namespace

std::byte* thread_scratch() {
  if (scratch == nullptr) {
    scratch = static_cast<std::byte*>(pool_allocate(kScratchBytes + kPanelBytes));
    thread_local const std::unique_ptr<std::byte, decltype(&release)> owner(scratch, release);
  }
  return scratch;
}

}  // namespace reel::internal::cpu
