#pragma once

#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <optional>
#include <string_view>

namespace reel {

// The type of a tensor's elements.
enum class DType : std::uint8_t {
  kBool,
  kU8,
  kI8,
  kU32,
  kI32,
  kI64,
  kF16,
  kBF16,
  kF32,
  kF64,
  kComplex64,
  kComplex128,
};

constexpr bool is_integer(DType dtype) { return dtype >= DType::kU8 && dtype <= DType::kI64; }
constexpr bool is_floating(DType dtype) { return dtype >= DType::kF16 && dtype <= DType::kF64; }
constexpr bool is_complex(DType dtype) { return dtype >= DType::kComplex64; }

// Bytes to an element.
constexpr std::int64_t item_size(DType dtype) {
  constexpr std::int64_t kSizes[] = {1, 1, 1, 4, 4, 8, 2, 2, 4, 8, 8, 16};
  return kSizes[static_cast<std::size_t>(dtype)];
}

// Writes "f32", "bool" and so on.
std::ostream& operator<<(std::ostream& out, DType dtype);

namespace internal {

inline constexpr std::size_t kDTypeCount = static_cast<std::size_t>(DType::kComplex128) + 1;

std::string_view dtype_name(DType dtype);
std::optional<DType> dtype_named(std::string_view name);

template <typename T>
inline constexpr std::optional<DType> kDTypeOf;
template <>
inline constexpr std::optional<DType> kDTypeOf<bool> = DType::kBool;
template <>
inline constexpr std::optional<DType> kDTypeOf<std::uint8_t> = DType::kU8;
template <>
inline constexpr std::optional<DType> kDTypeOf<std::int8_t> = DType::kI8;
template <>
inline constexpr std::optional<DType> kDTypeOf<std::uint32_t> = DType::kU32;
template <>
inline constexpr std::optional<DType> kDTypeOf<std::int32_t> = DType::kI32;
template <>
inline constexpr std::optional<DType> kDTypeOf<std::int64_t> = DType::kI64;
template <>
inline constexpr std::optional<DType> kDTypeOf<float> = DType::kF32;
template <>
inline constexpr std::optional<DType> kDTypeOf<double> = DType::kF64;

}  // namespace internal

// A C++ type that is some dtype's element.
template <typename T>
concept Element = internal::kDTypeOf<T>.has_value();

template <Element T>
inline constexpr DType dtype_of = *internal::kDTypeOf<T>;

}  // namespace reel
