#pragma once

#include <concepts>
#include <cstdint>

// Integer arithmetic that wraps, where C++ leaves signed overflow undefined. For bool, adding is or
// and multiplying is and.
namespace reel::internal::cpu {

template <std::integral T>
constexpr T wrapping_add(T a, T b) {
  return static_cast<T>(static_cast<std::uint64_t>(a) + static_cast<std::uint64_t>(b));
}

template <std::integral T>
constexpr T wrapping_subtract(T a, T b) {
  return static_cast<T>(static_cast<std::uint64_t>(a) - static_cast<std::uint64_t>(b));
}

template <std::integral T>
constexpr T wrapping_multiply(T a, T b) {
  const std::uint64_t product = static_cast<std::uint64_t>(a) * static_cast<std::uint64_t>(b);
  return static_cast<T>(product);
}

}  // namespace reel::internal::cpu
