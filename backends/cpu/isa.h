#pragma once

#include <cstdint>
#include <string_view>

namespace reel::internal::cpu {

// The instruction sets that kernels are built for.
enum class Isa : std::uint8_t { kBaseline, kAvx2, kAvx512 };

// The best that this machine has, lowered to what `limit` names unless that is empty.
Isa choose_isa(std::string_view limit);

// The one in use, chosen once with REEL_ISA as the limit.
Isa active_isa();

// The one of three builds of a function to use. A null one was not built.
template <typename Function>
Function* for_active_isa(Function* baseline, Function* avx2, Function* avx512) {
  if (active_isa() >= Isa::kAvx512 && avx512 != nullptr) return avx512;
  if (active_isa() >= Isa::kAvx2 && avx2 != nullptr) return avx2;
  return baseline;
}

}  // namespace reel::internal::cpu

// The build to use of a function that Highway compiled once for each instruction set.
#define REEL_DISPATCH(function)                                                   \
  ::reel::internal::cpu::for_active_isa<decltype(HWY_STATIC_DISPATCH(function))>( \
      &HWY_STATIC_DISPATCH(function), HWY_CHOOSE_AVX2(function), HWY_CHOOSE_AVX3(function))
