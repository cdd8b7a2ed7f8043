// Uniform random numbers on vectors, compiled once for each instruction set.
#if defined(REEL_UNIFORM_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef REEL_UNIFORM_INL_H_
#undef REEL_UNIFORM_INL_H_
#else
#define REEL_UNIFORM_INL_H_
#endif

#include <array>

#include "reel/backends/cpu/kernels/philox.h"
#include "reel/backends/cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace reel::internal::cpu::HWY_NAMESPACE {

// Each lane makes one block of Philox, which is four numbers.
inline constexpr std::int64_t kUniformRun = 4 * kLanes<float>;

// kUniformRun elements of a draw of f32, from a multiple of that on.
HWY_INLINE void uniform_run(const std::uint32_t* position, std::uint64_t element, float* values) {
  using Words = Vec<std::uint32_t>;
  const std::uint64_t first = element / 4;
  const Tag<std::uint32_t> tag;
  std::array<Words, 4> c = {hn::Iota(tag, static_cast<std::uint32_t>(first)),
                            splat(static_cast<std::uint32_t>(first >> 32)), splat(position[2]),
                            splat(position[3])};
  // The upper and the lower words of the products.
  const auto multiply = [&](Words x, std::uint32_t factor) REEL_LAMBDA {
    const Words even = hn::BitCast(tag, hn::MulEven(x, splat(factor)));
    const Words odd = hn::BitCast(tag, hn::MulEven(hn::DupOdd(x), splat(factor)));
    return std::array{hn::OddEven(odd, hn::DupOdd(even)), hn::OddEven(hn::DupEven(odd), even)};
  };
  unrolled<kPhiloxRounds>([&](std::uint32_t round) REEL_LAMBDA {
    const auto left = multiply(c[0], kPhiloxFactors[0]);
    const auto right = multiply(c[2], kPhiloxFactors[1]);
    c = {hn::Xor3(right[0], c[1], splat(position[0] + round * kPhiloxKeySteps[0])), right[1],
         hn::Xor3(left[0], c[3], splat(position[1] + round * kPhiloxKeySteps[1])), left[1]};
  });
  const auto fraction = [](Words word) REEL_LAMBDA {
    return hn::ConvertTo(Tag<float>(), hn::BitCast(Tag<std::int32_t>(), hn::ShiftRight<8>(word))) *
           splat(0x1p-24F);
  };
  hn::StoreInterleaved4(fraction(c[0]), fraction(c[1]), fraction(c[2]), fraction(c[3]),
                        Tag<float>(), values);
}

}  // namespace reel::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
