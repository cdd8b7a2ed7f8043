// Rounds activations to 8 bits, with a scale for each 32 of them.
#if defined(REEL_ROUNDING_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef REEL_ROUNDING_INL_H_
#undef REEL_ROUNDING_INL_H_
#else
#define REEL_ROUNDING_INL_H_
#endif

#include <algorithm>
#include <array>

#include "reel/backends/cpu/quantized/routines.h"
#include "reel/backends/cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace reel::internal::cpu::HWY_NAMESPACE {

using Integers = Vec<std::int32_t>;
inline constexpr int kWordLanes = kLanes<std::int32_t>;

// Lane i of the result merges kCount neighbouring lanes, from lane i * kCount on, of the vectors
// that `vector(n)` gives from n = first on.
template <int kCount, typename Merge, typename Source>
HWY_INLINE Integers merge_neighbours(int first, Merge merge, Source vector) {
  if constexpr (kCount == 1) {
    return vector(first);
  } else {
    const Tag<std::int32_t> tag;
    const Integers low = merge_neighbours<kCount / 2>(first, merge, vector);
    const Integers high = merge_neighbours<kCount / 2>(first + kCount / 2, merge, vector);
    return merge(hn::ConcatEven(tag, high, low), hn::ConcatOdd(tag, high, low));
  }
}

// The scale and the sum of the codes, for each 16 activations of a run.
struct RoundedPieces {
  HWY_ALIGN std::array<float, kMostGroups> scales;
  HWY_ALIGN std::array<std::int32_t, kMostGroups> sums;
};

inline RoundedPieces round_run(const float* x, std::int8_t* codes) {
  constexpr int kPiece = kRun / kMostGroups;
  const Tag<float> reals;
  const Tag<std::int32_t> integers;
  RoundedPieces pieces;
  HWY_ALIGN std::array<float, kMostGroups> inverses;
  for (int piece = 0; piece < kMostGroups; piece += kWordLanes) {
    const int first = piece * kPiece / kWordLanes;
    // As integers, magnitudes keep their order, and a NaN is the largest.
    const auto larger = [](Integers a, Integers b) REEL_LAMBDA { return hn::Max(a, b); };
    const Integers bits = merge_neighbours<kPiece>(first, larger, [&](int n) REEL_LAMBDA {
      return hn::BitCast(integers, hn::Abs(hn::LoadU(reals, x + n * kWordLanes)));
    });
    const Vec<float> largest = hn::BitCast(reals, larger(bits, hn::Reverse2(integers, bits)));
    const Vec<float> scale = largest / splat(127.0F);
    const auto is_finite = hn::IsFinite(largest);
    hn::Store(hn::IfThenElse(is_finite, scale, hn::NaN(reals)), reals, &pieces.scales[piece]);
    hn::Store(hn::IfThenElseZero(hn::Gt(scale, splat(0.0F)), splat(1.0F) / scale), reals,
              &inverses[piece]);

    const auto add = [](Integers a, Integers b) REEL_LAMBDA { return a + b; };
    const Integers sums = merge_neighbours<kPiece>(first, add, [&](int n) REEL_LAMBDA {
      const Vec<float> steps =
          hn::LoadU(reals, x + n * kWordLanes) * splat(inverses[n * kWordLanes / kPiece]);
      // The bound keeps the sums of a run that is not finite from overflowing.
      const Integers code = hn::NearestInt(hn::Max(steps, splat(-127.0F)));
      const hn::Rebind<std::int8_t, Tag<float>> narrow;
      hn::StoreU(hn::DemoteTo(narrow, code), narrow, codes + n * kWordLanes);
      return code;
    });
    hn::Store(sums, integers, &pieces.sums[piece]);
  }
  return pieces;
}

// For weights in groups of kGroup, whose codes have the bias kBias.
template <int kGroup, int kBias>
void round_row(const float* x, std::int64_t count, const RoundedRows& to, std::int64_t row) {
  constexpr int kPieces = kGroup / 16;
  RoundedRun* run = to.first_run(row);
  for (std::int64_t start = 0; start < to.runs * kRun; start += kRun, run += to.tile_rows) {
    std::array<float, kRun> padded;
    const bool is_short = count - start < kRun;
    if (is_short) padded.fill(0);
    if (is_short && start < count) std::copy(x + start, x + count, padded.begin());
    const RoundedPieces pieces = round_run(is_short ? padded.data() : x + start, run->codes.data());
    for (int group = 0; group < kRun / kGroup; ++group) {
      const int piece = group * kPieces;
      const std::int32_t sum = pieces.sums[piece] + (kPieces > 1 ? pieces.sums[piece + 1] : 0);
      run->scales[group] = pieces.scales[piece];
      run->sums[group] = pieces.scales[piece] * static_cast<float>(sum);
      run->starts[group] = -kBias * sum;
    }
  }
}

}  // namespace reel::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
