#pragma once

#include <bit>
#include <cstdint>
#include <type_traits>

namespace reel {
namespace internal {

// A 16-bit float in IEEE 754's layout. It converts from any number, to nearest with ties to even,
// and to float, in which its arithmetic is done.
template <int kExponentBits>
class Half {
 public:
  Half() = default;
  template <typename Number>
    requires std::is_arithmetic_v<Number>
  constexpr Half(Number value) : bits_(round(static_cast<double>(value))) {}

  constexpr operator float() const {
    const std::uint32_t sign = static_cast<std::uint32_t>(bits_ & kSign) << 16;
    const std::uint32_t magnitude = bits_ & ~kSign;
    std::uint32_t wide = magnitude << (23 - kFractionBits);
    if constexpr (kExponentBits < 8) {
      if (magnitude >= kInfinity) {
        wide |= 0x7F800000;
      } else if (magnitude >> kFractionBits != 0) {
        wide += (127 - kBias) << 23;
      } else {
        constexpr float kStep = 1.0F / (1 << (kBias - 1 + kFractionBits));
        wide = std::bit_cast<std::uint32_t>(static_cast<float>(magnitude) * kStep);
      }
    }
    return std::bit_cast<float>(sign | wide);
  }

  constexpr std::uint16_t bits() const { return bits_; }
  static constexpr Half from_bits(std::uint16_t bits) { return std::bit_cast<Half>(bits); }

 private:
  static constexpr int kFractionBits = 15 - kExponentBits;
  static constexpr int kBias = (1 << (kExponentBits - 1)) - 1;
  static constexpr std::uint32_t kSign = 0x8000;
  static constexpr std::uint32_t kInfinity = ((1U << kExponentBits) - 1) << kFractionBits;

  // In integers alone, so that the thread's floating-point mode has no say.
  static constexpr std::uint16_t round(double value) {
    constexpr std::uint64_t kLeadingOne = std::uint64_t{1} << 52;
    const auto wide = std::bit_cast<std::uint64_t>(value);
    const std::uint64_t sign = wide >> 48 & kSign;
    if (value != value) return sign | kInfinity | 1U << (kFractionBits - 1);

    const int exponent = static_cast<int>(wide >> 52 & 0x7FF) - 1023 + kBias;
    const int dropped = 52 - kFractionBits + (exponent < 1 ? 1 - exponent : 0);
    if (dropped > 53) return sign;
    const std::uint64_t digits = (wide & (kLeadingOne - 1)) | kLeadingOne;
    const std::uint64_t below_half = (std::uint64_t{1} << (dropped - 1)) - 1;
    // The leading one, and any carry from rounding, add themselves to the exponent.
    const std::uint64_t magnitude = (exponent > 1 ? (exponent - 1) << kFractionBits : 0) +
                                    ((digits + below_half + (digits >> dropped & 1)) >> dropped);
    return sign | (magnitude < kInfinity ? magnitude : kInfinity);
  }

  std::uint16_t bits_;
};

}  // namespace internal

// The elements of f16 and bf16 tensors.
using Float16 = internal::Half<5>;
using BFloat16 = internal::Half<8>;

}  // namespace reel
