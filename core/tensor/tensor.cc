#include "reel/core/tensor/tensor.h"

#include "reel/core/tensor/tensor_data.h"

namespace reel {

const Shape& Tensor::shape() const { return internal::type_of(*this).shape; }
DType Tensor::dtype() const { return internal::type_of(*this).dtype; }
Device Tensor::device() const { return internal::data_of(*this).device; }

std::int64_t Tensor::size(std::int64_t axis) const {
  return shape()[internal::resolve_axis("size", axis, shape().size())];
}

void internal::fail_undefined() {
  fail(ErrorKind::kInvalidArgument, "the tensor is undefined: it was never assigned a value");
}

}  // namespace reel
