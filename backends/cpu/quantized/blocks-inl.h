// Brings a run of quantised weights into vectors. The compiler works out each load, shift and mask
// from the table of formats.
#if defined(REEL_BLOCKS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef REEL_BLOCKS_INL_H_
#undef REEL_BLOCKS_INL_H_
#else
#define REEL_BLOCKS_INL_H_
#endif

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "reel/backends/cpu/quantized/routines.h"
#include "reel/backends/cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace reel::internal::cpu::HWY_NAMESPACE {

using Bytes = Tag<std::uint8_t>;
inline constexpr int kVectorBytes = kLanes<std::uint8_t>;

// Calls `body.operator()<i>()` for each i below kCount.
template <int kCount, typename Body>
HWY_INLINE void for_constants(Body body) {
  if constexpr (kCount > 0) {
    for_constants<kCount - 1>(body);
    body.template operator()<kCount - 1>();
  }
}

// A constant vector whose lane i is `kLane(i)`.
template <typename D, auto kLane>
HWY_INLINE hn::Vec<D> constant_vector() {
  HWY_ALIGN static constexpr auto kValues = [] {
    std::array<hn::TFromD<D>, hn::MaxLanes(D())> values{};
    for (int i = 0; i < std::ssize(values); ++i) values[i] = static_cast<hn::TFromD<D>>(kLane(i));
    return values;
  }();
  return hn::Load(D(), kValues.data());
}

template <typename T>
HWY_INLINE T load_unaligned(const std::uint8_t* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

// A run of the format at `kIndex` in the table.
template <std::size_t kIndex>
class Run {
 public:
  static constexpr BlockFormat kFormat = kBlockFormats[kIndex];
  static constexpr int kBytes = kRun / kFormat.weights * kFormat.bytes;
  static constexpr int kGroups = kRun / kFormat.group;
  static constexpr int kCodeVectors = kRun / kVectorBytes;

  // The numbers that it has for each group fill one or more vectors of this tag.
  using Groups = hn::CappedTag<float, kGroups>;
  static constexpr int kGroupLanes = hn::MaxLanes(Groups());
  static constexpr int kGroupVectors = kGroups / kGroupLanes;

  // Room for a copy of a short run, with zeros after it.
  using Spare = std::array<std::uint8_t, kBytes>;

  explicit Run(const std::uint8_t* bytes) : bytes_(bytes) {}
  // Any run of a row. What follows the row's end in a short one must be ignored.
  Run(const BlockMatrix& matrix, std::int64_t row, std::int64_t run, Spare& spare)
      : bytes_(matrix.data + row * matrix.stride + run * kBytes) {
    if (kFormat.has_groups() || matrix.end - bytes_ >= kBytes) return;
    std::fill(std::copy(bytes_, matrix.end, spare.begin()), spare.end(), 0);
    bytes_ = spare.data();
  }

  // Vector kVector of its codes, each with its bias.
  template <int kVector>
  HWY_INLINE hn::Vec<Bytes> codes() const {
    constexpr PackedIntegers kCodes = kFormat.codes;
    auto codes = field<kCodes.low, kVector * kVectorBytes, 0>();
    if constexpr (kCodes.high.bits > 0)
      codes = hn::Or(codes, field<kCodes.high, kVector * kVectorBytes, kCodes.low.bits>());
    if constexpr (kCodes.is_signed) codes = hn::Xor(codes, hn::Set(Bytes(), 0x80));
    return codes;
  }

  // Vector kVector of what multiplies each group's codes, and of what is then added to them.
  template <int kVector>
  HWY_INLINE hn::Vec<Groups> scales() const {
    return group_numbers<kFormat.unit_byte, kFormat.scales, kVector * kGroupLanes>();
  }
  template <int kVector>
  HWY_INLINE hn::Vec<Groups> offsets() const {
    const auto stored =
        group_numbers<kFormat.offset_unit_byte, kFormat.offsets, kVector * kGroupLanes>();
    return kFormat.offset_sign() < 0 ? hn::Neg(stored) : stored;
  }

  // Both of those, for every group. A format without offsets leaves them alone.
  HWY_INLINE void store_group_numbers(float* all_scales, float* all_offsets) const {
    for_constants<kGroupVectors>([&]<int kV>() REEL_LAMBDA {
      hn::StoreU(scales<kV>(), Groups(), all_scales + kV * kGroupLanes);
      if constexpr (kFormat.has_offsets())
        hn::StoreU(offsets<kV>(), Groups(), all_offsets + kV * kGroupLanes);
    });
  }

 private:
  static constexpr int byte_of(BitField field, int weight) {
    return weight / kFormat.weights * kFormat.bytes + field.byte(weight % kFormat.weights);
  }
  static constexpr int shift_of(BitField field, int weight) {
    return field.shift(weight % kFormat.weights);
  }

  // The byte that holds a field of each weight from kFirst on. Those of 16 weights lie together.
  template <BitField kField, int kFirst, typename D>
  HWY_INLINE hn::Vec<D> bytes_of(D tag) const {
    constexpr int kCount = hn::MaxLanes(D());
    constexpr int kStart = byte_of(kField, kFirst);
    if constexpr (kCount <= kField.span) {
      return hn::LoadU(tag, bytes_ + kStart);
    } else if constexpr (kCount == 32 && byte_of(kField, kFirst + 16) == kStart) {
      return hn::LoadDup128(tag, bytes_ + kStart);
    } else {
      const hn::Half<D> half;
      return hn::Combine(tag, bytes_of<kField, kFirst + kCount / 2>(half),
                         bytes_of<kField, kFirst>(half));
    }
  }

  // A field of each weight from kFirst on, moved to start at bit kTo of its lane.
  template <BitField kField, int kFirst, int kTo>
  HWY_INLINE hn::Vec<Bytes> field() const {
    const auto mask = hn::Set(Bytes(), ((1 << kField.bits) - 1) << kTo);
    if constexpr (kField.span == 1) {
      std::uint64_t flags = 0;
      unrolled<kVectorBytes / 16>([&](int i) REEL_LAMBDA {
        flags |=
            std::uint64_t{load_unaligned<std::uint16_t>(bytes_ + byte_of(kField, kFirst + 16 * i))}
            << 16 * i;
      });
      return hn::IfThenElseZero(
          hn::LoadMaskBits(Bytes(), reinterpret_cast<const std::uint8_t*>(&flags)), mask);
    } else {
      // Whole words move, and the mask drops the bits that come from a neighbouring byte.
      using Words = Tag<std::uint32_t>;
      auto words = hn::BitCast(Words(), bytes_of<kField, kFirst>(Bytes()));
      constexpr auto kDistance = [](int word) {
        return (shift_of(kField, kFirst + 4 * word) - kTo) & 31;
      };
      constexpr int kDown = shift_of(kField, kFirst) - kTo;
      if constexpr (kVectorBytes > kField.span && kTo == 0) {
        words = hn::Shr(words, constant_vector<Words, kDistance>());
      } else if constexpr (kVectorBytes > kField.span) {
        words = hn::Ror(words, constant_vector<Words, kDistance>());
      } else if constexpr (kDown >= 0) {
        words = hn::ShiftRight<kDown>(words);
      } else {
        words = hn::ShiftLeft<-kDown>(words);
      }
      return hn::And(hn::BitCast(Bytes(), words), mask);
    }
  }

  // A field of each group from kFirst on. All that a block has for its groups lies in 16 bytes.
  template <BitField kField, int kFirst>
  HWY_INLINE auto group_field() const {
    using Words = hn::RebindToUnsigned<Groups>;
    constexpr int kStart = std::min(kFormat.scales.low.first_byte, kFormat.bytes - 16);
    constexpr auto kByte = [](int lane) { return kField.byte(kFirst + lane) - kStart; };
    constexpr auto kShift = [](int lane) { return kField.shift(kFirst + lane); };
    const auto all = hn::LoadDup128(hn::Repartition<std::uint8_t, Groups>(), bytes_ + kStart);
    auto words = hn::TableLookupBytes(all, constant_vector<Words, kByte>());
    if constexpr (kField.first_shift + kField.shift_step % 8 > 0)
      words = hn::Shr(words, constant_vector<Words, kShift>());
    return hn::And(words, hn::Set(Words(), (1 << kField.bits) - 1));
  }

  // For each group from kFirst on, the f16 at kUnit of its block times its integer.
  template <int kUnit, PackedIntegers kIntegers, int kFirst>
  HWY_INLINE hn::Vec<Groups> group_numbers() const {
    const hn::Rebind<std::uint16_t, Groups> halves;
    auto bits = hn::Set(halves, load_unaligned<std::uint16_t>(bytes_ + kUnit));
    if constexpr (!kFormat.has_groups()) {
      unrolled<kGroupLanes>([&](int i) REEL_LAMBDA {
        bits = hn::InsertLane(
            bits, i, load_unaligned<std::uint16_t>(bytes_ + (kFirst + i) * kFormat.bytes + kUnit));
      });
    }
    const auto units = widen_halves<Float16>(Groups(), bits);
    if constexpr (kFormat.has_groups()) {
      const hn::RebindToSigned<Groups> integers;
      auto words = group_field<kIntegers.low, kFirst>();
      if constexpr (kIntegers.high.bits > 0)
        words =
            hn::Or(words, hn::ShiftLeft<kIntegers.low.bits>(group_field<kIntegers.high, kFirst>()));
      auto numbers = hn::BitCast(integers, words);
      if constexpr (kIntegers.is_signed) numbers = hn::Xor(numbers, hn::Set(integers, 0x80));
      return units * hn::ConvertTo(Groups(), numbers - hn::Set(integers, kIntegers.bias));
    } else {
      return units;
    }
  }

  const std::uint8_t* bytes_;
};

}  // namespace reel::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
