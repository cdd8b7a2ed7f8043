#pragma once

#include <cstdint>
#include <iosfwd>
#include <type_traits>

#include "reel/core/tensor/dtype.h"

namespace reel {

// A C++ number. Beside a tensor it takes the tensor's dtype.
class Scalar {
 public:
  template <typename Number>
    requires std::is_arithmetic_v<Number>
  Scalar(Number value) : real_(static_cast<double>(value)) {
    if constexpr (std::is_integral_v<Number>) {
      integer_ = static_cast<std::int64_t>(value);
      if (std::is_signed_v<Number> || integer_ >= 0) dtype_ = DType::kI32;
      if (std::is_same_v<Number, bool>) dtype_ = DType::kBool;
    }
  }
  template <int kExponentBits>
  Scalar(internal::Half<kExponentBits> value) : real_(value) {}
  Scalar(const internal::ComplexNumber auto& value)
      : real_(value.real()), imag_(value.imag()), dtype_(DType::kComplex64) {}

  // The dtype that it has with no tensor beside it: bool, i32, f32 or complex64.
  DType dtype() const { return dtype_; }

  // Whether it was made from an integer, or a bool, that `integer()` holds exactly.
  bool is_integer() const { return dtype_ <= DType::kI32; }
  std::int64_t integer() const { return integer_; }
  // Its two parts.
  double real() const { return real_; }
  double imag() const { return imag_; }

 private:
  double real_;
  double imag_ = 0;
  std::int64_t integer_ = 0;
  DType dtype_ = DType::kF32;
};

// Writes the number.
std::ostream& operator<<(std::ostream& out, const Scalar& value);

}  // namespace reel
