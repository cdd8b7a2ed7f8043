#pragma once

#include <xmmintrin.h>

#include <cstddef>
#include <cstdint>

// What a thread needs in order to run kernels.
namespace reel::internal::cpu {

// Sets the floating-point mode that kernels assume, and puts the caller's back afterwards: round to
// nearest, no traps, and subnormals read and written as zero.
class KernelFloatMode {
 public:
  KernelFloatMode() { _mm_setcsr(_MM_MASK_MASK | _MM_FLUSH_ZERO_ON | kSubnormalsAreZero); }
  ~KernelFloatMode() { _mm_setcsr(saved_); }
  KernelFloatMode(const KernelFloatMode&) = delete;
  KernelFloatMode& operator=(const KernelFloatMode&) = delete;

 private:
  static constexpr unsigned kSubnormalsAreZero = 0x40;

  unsigned saved_ = _mm_getcsr();
};

inline constexpr std::int64_t kScratchBytes = std::int64_t{2} << 20;

// Working memory for the kernel that the calling thread is running, aligned to a cache line. The
// first call on a thread allocates it.
std::byte* thread_scratch();

// More of it, which only the product routines use, so that a kernel may call them.
inline constexpr std::int64_t kPanelBytes = 128 << 10;
inline std::byte* thread_panels() { return thread_scratch() + kScratchBytes; }

}  // namespace reel::internal::cpu
