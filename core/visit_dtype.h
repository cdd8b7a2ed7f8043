#pragma once

#include <cstdint>

#include "reel/core/dtype.h"
#include "reel/core/fail.h"

namespace reel::internal {

// Half and complex tensors can be stored, viewed and copied, but not computed with.
constexpr bool has_host_type(DType dtype) {
  return dtype != DType::kF16 && dtype != DType::kBF16 && !is_complex(dtype);
}

// Returns `visitor.operator()<T>()`, where T is the C++ type of `dtype`'s elements.
template <typename Visitor>
decltype(auto) visit_dtype(DType dtype, Visitor&& visitor) {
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
    case DType::kF32:
      return visitor.template operator()<float>();
    case DType::kF64:
      return visitor.template operator()<double>();
    default:
      fail(ErrorKind::kDevice, dtype, " values can be stored and viewed, but not computed with");
  }
}

// The same for a dtype that is known to be f32 or f64.
template <typename Visitor>
decltype(auto) visit_float(DType dtype, Visitor&& visitor) {
  return dtype == DType::kF32 ? visitor.template operator()<float>()
                              : visitor.template operator()<double>();
}

}  // namespace reel::internal
