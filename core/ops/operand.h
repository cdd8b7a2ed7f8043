#pragma once

#include <concepts>
#include <type_traits>
#include <utility>

#include "reel/core/tensor/scalar.h"
#include "reel/core/tensor/tensor.h"

namespace reel {

// An argument of an elementwise op: a Tensor, a Variable, or a C++ number that takes the dtype of
// the tensor beside it. Like a string_view it may refer to what it was made from, so do not keep
// one.
class TensorOrScalar {
 public:
  template <std::convertible_to<Tensor> T>
  TensorOrScalar(T&& value) {
    if constexpr (std::is_same_v<const std::remove_reference_t<T>, const Tensor> &&
                  std::is_reference_v<T>) {
      borrowed_ = &value;
    } else {
      owned_ = static_cast<Tensor>(std::forward<T>(value));
    }
  }
  // Not a Float16 or a BFloat16, so that their own arithmetic stays that of floats.
  template <std::convertible_to<Scalar> T>
    requires(std::is_arithmetic_v<T> || !std::convertible_to<T, float>)
  TensorOrScalar(T value) : scalar_(value), is_scalar_(true) {}

  // Which it is, and its value as that.
  bool is_scalar() const { return is_scalar_; }
  const Tensor& tensor() const { return borrowed_ != nullptr ? *borrowed_ : owned_; }
  const Scalar& scalar() const { return scalar_; }

 private:
  const Tensor* borrowed_ = nullptr;
  Tensor owned_;
  Scalar scalar_ = 0;
  bool is_scalar_ = false;
};

}  // namespace reel
