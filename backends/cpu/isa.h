#pragma once

#include <cstdint>
#include <string_view>

namespace reel::internal::cpu {

// The instruction sets that kernels are built for.
enum class Isa : std::uint8_t { kBaseline, kAvx2, kAvx512 };

// The best that this machine has, lowered to what `limit` names unless that is empty.
Isa choose_isa(std::string_view limit);

// The instruction set in use, which is at first chosen with REEL_ISA as the limit.
Isa active_isa();

// Lowers the instruction set in use to at most `most`. Plans that exist keep their kernels.
void limit_isa(Isa most);

template <Isa kIsa, typename Make>
const auto& made_once(Make make) {
  static const auto* const made = make();
  return *made;
}

// What the lambda `make` allocates, such as a table of kernels, for the instruction set in use. It
// is called once for each set.
template <typename Make>
const auto& once_per_isa(Make make) {
  const Isa isa = active_isa();
  if (isa == Isa::kAvx512) return made_once<Isa::kAvx512>(make);
  return isa == Isa::kAvx2 ? made_once<Isa::kAvx2>(make) : made_once<Isa::kBaseline>(make);
}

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
