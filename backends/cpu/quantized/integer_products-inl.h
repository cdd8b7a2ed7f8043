// Products of rounded activations with quantised weights, by integer dot products.
#if defined(REEL_INTEGER_PRODUCTS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef REEL_INTEGER_PRODUCTS_INL_H_
#undef REEL_INTEGER_PRODUCTS_INL_H_
#else
#define REEL_INTEGER_PRODUCTS_INL_H_
#endif

#include <algorithm>
#include <array>

#include "reel/backends/cpu/products/lookahead.h"
#include "reel/backends/cpu/quantized/blocks-inl.h"
#include "reel/backends/cpu/quantized/rounding-inl.h"
#include "reel/backends/cpu/thread_state.h"
#include "reel/backends/cpu/transpose-inl.h"

HWY_BEFORE_NAMESPACE();
namespace reel::internal::cpu::HWY_NAMESPACE {

// The AVX-512 build runs only on processors that also have VNNI's dot product of four bytes.
#undef REEL_HAS_VNNI
#define REEL_HAS_VNNI (HWY_TARGET <= HWY_AVX3)

// The arithmetic on codes of kBits bits.
template <int kBits>
struct CodeProducts {
  // Without VNNI, two products are first summed in 16 bits. Those of whole bytes would overflow, so
  // such codes lose their bias and give their signs to the activations.
  static constexpr bool kIsSigned = kBits == 8 && !REEL_HAS_VNNI;
  // How many such sums can be added up before they must be widened.
  static constexpr int kMostNarrowSums = std::max(32767 / (2 * 127 << kBits), 1);

  // Adds to each lane of `sum` the products of its four bytes of kCount pairs of vectors.
  template <int kCount, typename Codes, typename Activations>
  static HWY_INLINE Integers add(Integers sum, Codes codes, Activations activations) {
#if REEL_HAS_VNNI
    unrolled<kCount>([&](int i) REEL_LAMBDA {
      asm("vpdpbusd %2, %1, %0" : "+v"(sum.raw) : "v"(codes(i).raw), "vm"(activations(i).raw));
    });
#else
    const Tag<std::int16_t> narrow;
    auto pairs = hn::Zero(narrow);
    unrolled<kCount>([&](int i) REEL_LAMBDA { pairs += pair_sums(codes(i), activations(i)); });
    sum += hn::WidenMulPairwiseAdd(Tag<std::int32_t>(), pairs, hn::Set(narrow, 1));
#endif
    return sum;
  }

  // The codes of a run, as `add` takes them.
  static HWY_INLINE hn::Vec<Bytes> prepared(hn::Vec<Bytes> codes) {
    return kIsSigned ? hn::Xor(codes, hn::Set(Bytes(), 0x80)) : codes;
  }

 private:
  static HWY_INLINE Vec<std::int16_t> pair_sums(hn::Vec<Bytes> codes,
                                                Vec<std::int8_t> activations) {
    if constexpr (kIsSigned) {
      const auto with_signs = hn::BitCast(Tag<std::int8_t>(), codes);
      codes = hn::BitCast(Bytes(), hn::Abs(with_signs));
      activations = hn::IfNegativeThenNegOrUndefIfZero(with_signs, activations);
    }
    return hn::SatWidenMulPairwiseAdd(Tag<std::int16_t>(), codes, activations);
  }
};

template <std::size_t kIndex>
class IntegerProduct {
  using Weights = Run<kIndex>;
  using Groups = typename Weights::Groups;
  static constexpr BlockFormat kFormat = Weights::kFormat;
  static constexpr int kGroups = Weights::kGroups;
  using Products = CodeProducts<kFormat.codes.bits()>;

 public:
  static constexpr int kBias = Products::kIsSigned ? 0 : kFormat.codes.bias;
  static constexpr int kTileRows = REEL_HAS_VNNI ? 6 : 4;

  static void multiply_rows(const RoundedRows& x, const BlockMatrix& weights,
                            Matrix<float> result) {
    const std::int64_t whole = weights.columns / kRun;
    const int last_groups = static_cast<int>(weights.columns % kRun / kFormat.group);
    typename Weights::Spare spare;
    for (std::int64_t column = 0; column < weights.rows; ++column) {
      for (std::int64_t row = 0; row < x.rows; ++row) {
        const RoundedRun* runs = x.data + row * x.runs;
        const std::uint8_t* bytes = weights.data + column * weights.stride;
        RowSums sums;
        for (std::int64_t run = 0; run < whole; ++run, bytes += Weights::kBytes) {
          for (int line = 0; line < Weights::kBytes; line += kCacheLine)
            prefetch(bytes, kBytesAhead + line);
          add_run</*kIsShort=*/false>(Weights(bytes), runs[run], kGroups, sums);
        }
        if (!kFormat.has_groups() && last_groups > 0)
          add_run</*kIsShort=*/true>(Weights(weights, column, whole, spare), runs[whole],
                                     last_groups, sums);
        result.at(row, column) = hn::ReduceSum(
            Tag<float>(), sums.even + sums.odd +
                              hn::ZeroExtendResizeBitCast(Tag<float>(), Groups(), sums.of_groups));
      }
    }
  }

  static void multiply_tiles(const RoundedRows& x, const BlockMatrix& weights,
                             Matrix<float> result) {
    auto* const panel = reinterpret_cast<PanelRun*>(thread_scratch());
    const std::int64_t most_runs = divide_up(x.runs, divide_up(x.runs, kPanelRuns));
    for (std::int64_t column = 0; column < weights.rows; column += kPanelWidth) {
      const BlockMatrix rows = weights.some_rows(column, kPanelWidth);
      for (std::int64_t first = 0; first < x.runs; first += most_runs) {
        const std::int64_t depth = std::min(most_runs * kRun, weights.columns - first * kRun);
        for (std::int64_t run = 0; run * kRun < depth; ++run) unpack(rows, first + run, panel[run]);
        for (std::int64_t row = 0; row < x.rows; row += kTileRows) {
          const Tile sums =
              multiply_tile(x.first_run(row) + first * kTileRows, panel, depth / kFormat.group);
          store_tile(sums, result.from(row, column), x.rows - row, rows.rows, /*adds=*/first > 0);
        }
      }
    }
  }

 private:
  static constexpr int kBytesAhead = 2048;

  // A row's product so far. The first two take turns, so that neither waits for its last addition.
  struct RowSums {
    HWY_INLINE RowSums() : even(splat(0.0F)), odd(even), of_groups(hn::Zero(Groups())) {}

    Vec<float> even;
    Vec<float> odd;
    hn::Vec<Groups> of_groups;
  };

  template <bool kIsShort>
  static HWY_INLINE void add_run(Weights weights, const RoundedRun& x, int groups, RowSums& sums) {
    constexpr int kLanesOfGroups = Weights::kGroupLanes;
    constexpr int kCodeVectors = Weights::kCodeVectors / Weights::kGroupVectors;
    for_constants<Weights::kGroupVectors>([&]<int kG>() REEL_LAMBDA {
      constexpr int kFirst = kG * kLanesOfGroups;
      const auto in_row = [&](hn::Vec<Groups> v) REEL_LAMBDA {
        return kIsShort ? hn::IfThenElseZero(hn::FirstN(Groups(), std::max(groups - kFirst, 0)), v)
                        : v;
      };
      const auto scales =
          in_row(weights.template scales<kG>()) * hn::Load(Groups(), &x.scales[kFirst]);
      if constexpr (kFormat.has_offsets()) {
        sums.of_groups = hn::MulAdd(in_row(weights.template offsets<kG>()),
                                    hn::Load(Groups(), &x.sums[kFirst]), sums.of_groups);
      } else if constexpr (kBias != 0) {
        const auto starts = hn::Load(hn::RebindToSigned<Groups>(), &x.starts[kFirst]);
        sums.of_groups = hn::MulAdd(scales, hn::ConvertTo(Groups(), starts), sums.of_groups);
      }
      for_constants<kCodeVectors>([&]<int kV>() REEL_LAMBDA {
        constexpr int kVector = kG * kCodeVectors + kV;
        constexpr auto kGroupOfLane = [](int lane) {
          return (kV * kVectorBytes + 4 * lane) / kFormat.group;
        };
        const Integers dots = Products::template add<1>(
            splat(0),
            [&](int) REEL_LAMBDA { return Products::prepared(weights.template codes<kVector>()); },
            [&](int) REEL_LAMBDA {
              return hn::Load(Tag<std::int8_t>(), &x.codes[kVector * kVectorBytes]);
            });
        const Vec<float> factors = hn::TableLookupLanes(
            hn::ResizeBitCast(Tag<float>(), scales),
            hn::IndicesFromVec(Tag<float>(), constant_vector<Tag<std::int32_t>, kGroupOfLane>()));
        Vec<float>& sum = kVector % 2 == 0 ? sums.even : sums.odd;
        sum = hn::MulAdd(hn::ConvertTo(Tag<float>(), dots), factors, sum);
      });
    });
  }

  // A panel has a lane for each of some rows of weights, and stays in the first-level cache.
  static constexpr int kTileVectors = 2;
  static constexpr int kPanelWidth = kTileVectors * kWordLanes;
  static constexpr int kPanelRuns = REEL_HAS_VNNI ? 4 : 5;
  static constexpr int kQuads = kFormat.group / 4;  // A lane holds four codes of a group.

  struct alignas(64) PanelRun {
    std::array<std::uint32_t, kRun / 4 * kPanelWidth> quads;
    std::array<float, kGroups * kPanelWidth> scales;
    std::array<float, kGroups * kPanelWidth> offsets;
  };

  // A panel that is wider than the rows repeats the last of them.
  static void unpack(const BlockMatrix& rows, std::int64_t run, PanelRun& panel) {
    PanelRun by_rows;
    typename Weights::Spare spare;
    for (std::int64_t row = 0; row < kPanelWidth; ++row) {
      const Weights weights(rows, std::min(row, rows.rows - 1), run, spare);
      for (int line = 0; line < Weights::kBytes; line += kCacheLine)
        prefetch(rows.data, (row + kPanelWidth) * rows.stride + run * Weights::kBytes + line);
      auto* codes = reinterpret_cast<std::uint8_t*>(&by_rows.quads[row * kRun / 4]);
      for_constants<Weights::kCodeVectors>([&]<int kV>() REEL_LAMBDA {
        hn::Store(Products::prepared(weights.template codes<kV>()), Bytes(),
                  codes + kV * kVectorBytes);
      });
      weights.store_group_numbers(&by_rows.scales[row * kGroups], &by_rows.offsets[row * kGroups]);
    }
    transpose(by_rows.quads.data(), kRun / 4, kPanelWidth, kRun / 4, panel.quads.data(),
              kPanelWidth);
    transpose(by_rows.scales.data(), kGroups, kPanelWidth, kGroups, panel.scales.data(),
              kPanelWidth);
    if constexpr (kFormat.has_offsets())
      transpose(by_rows.offsets.data(), kGroups, kPanelWidth, kGroups, panel.offsets.data(),
                kPanelWidth);
  }

  static constexpr int kTileSize = kTileRows * kTileVectors;
  using Tile = std::array<Vec<float>, kTileSize>;

  static HWY_INLINE void add_group(const RoundedRun* x, const PanelRun& panel, int group,
                                   Tile& sums) {
    constexpr int kAtOnce = REEL_HAS_VNNI ? 1 : std::min(Products::kMostNarrowSums, kQuads);
    const auto* codes =
        reinterpret_cast<const std::uint8_t*>(&panel.quads[group * kQuads * kPanelWidth]);
    std::array<Integers, kTileSize> dots;
    unrolled<kTileSize>([&](int i) REEL_LAMBDA {
      dots[i] = splat(kBias != 0 ? x[i / kTileVectors].starts[group] : 0);
    });
    unrolled<kQuads / kAtOnce>([&](int step) REEL_LAMBDA {
      unrolled<kTileSize>([&](int i) REEL_LAMBDA {
        const auto* activations = reinterpret_cast<const std::uint8_t*>(
            &x[i / kTileVectors].codes[group * kFormat.group]);
        dots[i] = Products::template add<kAtOnce>(
            dots[i],
            [&](int n) REEL_LAMBDA {
              return hn::Load(
                  Bytes(),
                  codes + ((step * kAtOnce + n) * kTileVectors + i % kTileVectors) * kVectorBytes);
            },
            [&](int n) REEL_LAMBDA {
              return hn::BitCast(
                  Tag<std::int8_t>(),
                  splat(load_unaligned<std::int32_t>(activations + 4 * (step * kAtOnce + n))));
            });
      });
    });
    unrolled<kTileSize>([&](int i) REEL_LAMBDA {
      const RoundedRun& row = x[i / kTileVectors];
      const Whole at{group * kPanelWidth + i % kTileVectors * kWordLanes};
      sums[i] = hn::MulAdd(hn::ConvertTo(Tag<float>(), dots[i]),
                           at(panel.scales.data()) * splat(row.scales[group]), sums[i]);
      if constexpr (kFormat.has_offsets())
        sums[i] = hn::MulAdd(at(panel.offsets.data()), splat(row.sums[group]), sums[i]);
    });
  }

  static HWY_INLINE Tile multiply_tile(const RoundedRun* x, const PanelRun* panel,
                                       std::int64_t groups) {
    Tile sums;
    unrolled<kTileSize>([&](int i) REEL_LAMBDA { sums[i] = splat(0.0F); });
    for (; groups > 0; groups -= kGroups, x += kTileRows, ++panel) {
      const int count = static_cast<int>(std::min<std::int64_t>(groups, kGroups));
      for (int group = 0; group < count; ++group) add_group(x, *panel, group, sums);
    }
    return sums;
  }

  static HWY_INLINE void store_tile(const Tile& sums, Matrix<float> to, std::int64_t rows,
                                    std::int64_t columns, bool adds) {
    unrolled<kTileSize>([&](int i) REEL_LAMBDA {
      const std::int64_t start = i % kTileVectors * kWordLanes;
      if (i / kTileVectors >= rows || start >= columns) return;
      float* row = to.data + i / kTileVectors * to.row_stride;
      const auto store = [&](auto at)
                             REEL_LAMBDA { at.store(adds ? at(row) + sums[i] : sums[i], row); };
      columns - start >= kWordLanes ? store(Whole{start})
                                    : store(Tail{start, static_cast<std::size_t>(columns - start)});
    });
  }
};

}  // namespace reel::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
