#include "reel/backends/cpu/isa.h"

#include <algorithm>
#include <cstdlib>

#include <hwy/targets.h>

#include "reel/core/fail.h"

namespace reel::internal::cpu {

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

Isa active_isa() {
  static const Isa isa = [] {
    const char* limit = std::getenv("REEL_ISA");
    return choose_isa(limit != nullptr ? limit : "");
  }();
  return isa;
}

}  // namespace reel::internal::cpu
