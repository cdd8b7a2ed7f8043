#pragma once

#include <concepts>
#include <utility>

#include "reel/core/scalar.h"
#include "reel/core/tensor.h"

namespace reel {

// An argument of an elementwise op: a Tensor, a Variable, or a C++ number that takes the dtype of
// the tensor beside it.
class TensorOrScalar {
 public:
  template <std::convertible_to<Tensor> T>
  TensorOrScalar(T&& value) : tensor_(static_cast<Tensor>(std::forward<T>(value))) {}
  template <std::convertible_to<Scalar> T>
  TensorOrScalar(T value) : scalar_(value), is_scalar_(true) {}

  bool is_scalar() const { return is_scalar_; }
  const Tensor& tensor() const { return tensor_; }
  const Scalar& scalar() const { return scalar_; }

 private:
  Tensor tensor_;
  Scalar scalar_ = 0;
  bool is_scalar_ = false;
};

}  // namespace reel
