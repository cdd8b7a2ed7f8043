#pragma once

#include <xmmintrin.h>

// What kernels and their threads ask of an x86 processor, apart from vector arithmetic.
namespace reel::internal {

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

// Whether it has AVX-512's dot product of four bytes.
inline bool has_avx512_vnni() { return __builtin_cpu_supports("avx512vnni") != 0; }

// Tells the processor that the thread is waiting in a loop.
inline void pause_briefly() { _mm_pause(); }

}  // namespace reel::internal
