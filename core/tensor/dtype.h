#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <optional>
#include <string_view>

#include "reel/core/tensor/half.h"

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

// The three kinds of number. Bool is none of them.
constexpr bool is_integer(DType dtype) { return dtype >= DType::kU8 && dtype <= DType::kI64; }
constexpr bool is_floating(DType dtype) { return dtype >= DType::kF16 && dtype <= DType::kF64; }
constexpr bool is_complex(DType dtype) { return dtype >= DType::kComplex64; }

namespace internal {
inline constexpr std::int64_t kItemSizes[] = {1, 1, 1, 4, 4, 8, 2, 2, 4, 8, 8, 16};
}

// Bytes to an element.
constexpr std::int64_t item_size(DType dtype) {
  return internal::kItemSizes[static_cast<std::size_t>(dtype)];
}

// Writes "f32", "bool" and so on.
std::ostream& operator<<(std::ostream& out, DType dtype);

namespace internal {

inline constexpr std::size_t kDTypeCount = static_cast<std::size_t>(DType::kComplex128) + 1;

constexpr bool is_half(DType dtype) { return dtype == DType::kF16 || dtype == DType::kBF16; }

// Whether it can have a gradient.
constexpr bool is_inexact(DType dtype) { return is_floating(dtype) || is_complex(dtype); }

// Whether loops compute in it. Half types go through f32, and complex ones through their parts.
constexpr bool is_native(DType dtype) { return !is_half(dtype) && !is_complex(dtype); }

// f32 for a half type, and any other itself.
constexpr DType wide_dtype(DType dtype) { return is_half(dtype) ? DType::kF32 : dtype; }

// That of its parts for a complex dtype, and any other itself.
constexpr DType real_dtype(DType dtype) {
  if (!is_complex(dtype)) return dtype;
  return dtype == DType::kComplex64 ? DType::kF32 : DType::kF64;
}

// The real dtype that its arithmetic is done in.
constexpr DType working_dtype(DType dtype) { return wide_dtype(real_dtype(dtype)); }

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
template <>
inline constexpr std::optional<DType> kDTypeOf<Float16> = DType::kF16;
template <>
inline constexpr std::optional<DType> kDTypeOf<BFloat16> = DType::kBF16;

// std::complex, known by its members, because its header would slow every user's build.
template <typename T>
concept ComplexNumber =
    requires(const T z) {
      { z.real() } -> std::same_as<typename T::value_type>;
      { z.imag() } -> std::same_as<typename T::value_type>;
    } &&
    (std::same_as<typename T::value_type, float> || std::same_as<typename T::value_type, double>) &&
    sizeof(T) == 2 * sizeof(typename T::value_type);
template <ComplexNumber T>
inline constexpr std::optional<DType> kDTypeOf<T> =
    sizeof(T) == 8 ? DType::kComplex64 : DType::kComplex128;

}  // namespace internal

// A C++ type that is some dtype's element.
template <typename T>
concept Element = internal::kDTypeOf<T>.has_value();

// The dtype whose element it is.
template <Element T>
inline constexpr DType dtype_of = *internal::kDTypeOf<T>;

}  // namespace reel
