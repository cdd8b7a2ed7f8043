#include "reel/core/ops/composite.h"

#include <algorithm>

namespace reel::internal {

DType dtype_of_pair(std::string_view name, const TensorOrScalar& a, const TensorOrScalar& b) {
  if (a.is_scalar()) {
    return b.is_scalar() ? std::max(a.scalar().dtype(), b.scalar().dtype()) : b.tensor().dtype();
  }
  if (!b.is_scalar()) check_same_dtype(name, a.tensor().dtype(), b.tensor().dtype());
  return a.tensor().dtype();
}

Tensor as_tensor(std::string_view name, const TensorOrScalar& operand, DType dtype,
                 const TensorOrScalar& other) {
  if (!operand.is_scalar()) return operand.tensor();
  return constant(name, operand.scalar(), dtype,
                  other.is_scalar() ? Device::cpu() : other.tensor().device());
}

Types infer_along_rows(const Call& call) {
  if (call.shape(0).empty()) call.fail(ErrorKind::kShape, "needs at least one axis");
  return {{call.common_dtype(), call.shape(0)}};
}

void check_broadcast(std::string_view name, const Tensor& a, const Tensor& b) {
  if (!try_broadcast(a.shape(), b.shape())) {
    fail(ErrorKind::kNotBroadcastable, name, ": cannot broadcast ", a.shape(), " with ", b.shape());
  }
}

}  // namespace reel::internal
