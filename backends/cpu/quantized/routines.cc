// Builds the routines of every format, once for each instruction set.

#include "reel/backends/cpu/quantized/routines.h"

#include <array>
#include <utility>

#include "reel/backends/cpu/isa.h"
#include "reel/core/base/platform/processor.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/quantized/routines.cc"
#include <hwy/foreach_target.h>
#include "reel/backends/cpu/quantized/integer_products-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace reel::internal::cpu::HWY_NAMESPACE {
namespace {

constexpr std::int64_t kRowsAhead = 8;

template <std::size_t kIndex>
void decode(const BlockMatrix& blocks, std::int64_t run, const DecodedRuns& to) {
  using Weights = Run<kIndex>;
  constexpr BlockFormat kFormat = Weights::kFormat;
  const std::int64_t count = std::min<std::int64_t>(kRun, blocks.columns - run * kRun);
  std::array<std::int64_t, kRun / kWordLanes> places;
  for (std::int64_t start = 0; start < kRun; start += kWordLanes)
    places[start / kWordLanes] = start / to.panel_width * to.panel_stride + start % to.panel_width;
  typename Weights::Spare spare;
  HWY_ALIGN std::array<std::uint8_t, kRun> codes;
  std::array<float, Weights::kGroups> scales;
  std::array<float, Weights::kGroups> offsets;
  for (std::int64_t row = 0; row < blocks.rows; ++row) {
    for (std::size_t line = 0; line < Weights::kBytes + kCacheLine; line += kCacheLine)
      prefetch(blocks.data, (row + kRowsAhead) * blocks.stride + run * Weights::kBytes + line);
    const Weights weights(blocks, row, run, spare);
    weights.store_group_numbers(scales.data(), offsets.data());
    for_constants<Weights::kCodeVectors>([&]<int kV>() REEL_LAMBDA {
      hn::Store(weights.template codes<kV>(), Bytes(), &codes[kV * kVectorBytes]);
    });
    for (Whole at{0}; at.start < count; at.start += kWordLanes) {
      const Integers code = hn::PromoteTo(
          Tag<std::int32_t>(), at.load(hn::Rebind<std::uint8_t, Tag<float>>(), codes.data()));
      const std::int64_t group = at.start / kFormat.group;
      Vec<float> value =
          splat(scales[group]) * hn::ConvertTo(Tag<float>(), code - splat(kFormat.codes.bias));
      if constexpr (kFormat.has_offsets()) value += splat(offsets[group]);
      Whole{places[at.start / kWordLanes]}.store(value, to.data + row * to.row_stride);
    }
  }
}

BlockRoutines routines_at(std::size_t index) {
  BlockRoutines routines{};
  for_constants<kBlockFormats.size()>([&]<int kIndex>() REEL_LAMBDA {
    using Product = IntegerProduct<kIndex>;
    if (index != kIndex) return;
    routines = {decode<kIndex>, round_row<kBlockFormats[kIndex].group, Product::kBias>,
                Product::multiply_rows, Product::multiply_tiles, Product::kTileRows};
  });
  return routines;
}

}  // namespace
}  // namespace reel::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace reel::internal::cpu {

BlockRoutines BlockRoutines::of(const BlockFormat& format) {
  using Find = BlockRoutines(std::size_t);
  Find* const with_vnni = HWY_CHOOSE_AVX3(routines_at);
  return for_active_isa<Find>(
      &HWY_STATIC_DISPATCH(routines_at), HWY_CHOOSE_AVX2(routines_at),
      has_avx512_vnni() ? with_vnni : nullptr)(&format - kBlockFormats.data());
}

}  // namespace reel::internal::cpu
#endif
