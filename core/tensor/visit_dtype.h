#pragma once

#include <complex>
#include <cstdint>
#include <limits>
#include <utility>

#include "reel/core/tensor/dtype.h"

// Each returns `visitor.operator()<T>()`, where T is the C++ type of `dtype`'s elements.
namespace reel::internal {

// For a dtype that is known to be f32 or f64.
template <typename Visitor>
decltype(auto) visit_float(DType dtype, Visitor&& visitor) {
  return dtype == DType::kF32 ? visitor.template operator()<float>()
                              : visitor.template operator()<double>();
}

// For one of those or a complex one.
template <typename Visitor>
decltype(auto) visit_inexact(DType dtype, Visitor&& visitor) {
  if (dtype == DType::kComplex64) return visitor.template operator()<std::complex<float>>();
  if (dtype == DType::kComplex128) return visitor.template operator()<std::complex<double>>();
  return visit_float(dtype, visitor);
}

// For one that loops compute in.
template <typename Visitor>
decltype(auto) visit_native(DType dtype, Visitor&& visitor) {
  switch (dtype) {
    case DType::kBool:
      return visitor.template operator()<bool>();
    case DType::kU8:
      return visitor.template operator()<std::uint8_t>();
    case DType::kI8:
      return visitor.template operator()<std::int8_t>();
    case DType::kU32:
      return visitor.template operator()<std::uint32_t>();
    case DType::kI32:
      return visitor.template operator()<std::int32_t>();
    case DType::kI64:
      return visitor.template operator()<std::int64_t>();
    default:
      return visit_float(dtype, visitor);
  }
}

// For one that is not complex.
template <typename Visitor>
decltype(auto) visit_real(DType dtype, Visitor&& visitor) {
  if (dtype == DType::kF16) return visitor.template operator()<Float16>();
  if (dtype == DType::kBF16) return visitor.template operator()<BFloat16>();
  return visit_native(dtype, visitor);
}

template <typename Visitor>
decltype(auto) visit_dtype(DType dtype, Visitor&& visitor) {
  return is_complex(dtype) ? visit_inexact(dtype, visitor) : visit_real(dtype, visitor);
}

// The lowest and the highest value of an integer dtype, or of bool.
inline std::pair<std::int64_t, std::int64_t> integer_range(DType dtype) {
  return visit_native(dtype, []<typename T>() -> std::pair<std::int64_t, std::int64_t> {
    if constexpr (std::integral<T>) {
      return {std::numeric_limits<T>::min(), std::numeric_limits<T>::max()};
    }
    return {};
  });
}

}  // namespace reel::internal
