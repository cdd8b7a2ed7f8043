#include "reel/backends/cpu/isa.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>

#include <hwy/targets.h>

#include "reel/core/base/fail.h"

namespace reel::internal::cpu {
namespace {

std::atomic<Isa>& isa_in_use() {
  static std::atomic<Isa> isa = [] {
    const char* limit = std::getenv("REEL_ISA");
    return choose_isa(limit != nullptr ? limit : "");
  }();
  return isa;
}

}  // namespace

Isa choose_isa(std::string_view limit) {
  const std::int64_t targets = hwy::SupportedTargets();
  Isa best = Isa::kBaseline;
  if ((targets & HWY_AVX2) != 0) best = Isa::kAvx2;
  if ((targets & HWY_AVX3) != 0) best = Isa::kAvx512;

  if (limit.empty() || limit == "avx512") return best;
  if (limit == "avx2") return std::min(best, Isa::kAvx2);
  if (limit == "baseline") return Isa::kBaseline;
  fail(ErrorKind::kInvalidArgument, "REEL_ISA is \"", limit,
       "\", expected baseline, avx2 or avx512");
}

Isa active_isa() { return isa_in_use().load(std::memory_order_relaxed); }

void limit_isa(Isa most) {
  isa_in_use().store(std::min(active_isa(), most), std::memory_order_relaxed);
}

}  // namespace reel::internal::cpu
