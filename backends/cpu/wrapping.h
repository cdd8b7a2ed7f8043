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

// Floats need no care, and are here so that a kernel can be written once for both kinds.
template <std::floating_point T>
constexpr T wrapping_add(T a, T b) {
  return a + b;
}

template <std::floating_point T>
constexpr T wrapping_multiply(T a, T b) {
  return a * b;
}

}  // namespace reel::internal::cpu
