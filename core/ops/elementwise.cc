#include "reel/core/ops/elementwise.h"

namespace reel::internal {

OpSpec elementwise(std::string_view name, int arity, Domain domain, Linearity linearity) {
  return {.name = name,
          .kind = OpKind::kElementwise,
          .arity = arity,
          .domain = domain,
          .linearity = linearity,
          .infer = [](const Call& call) -> Types {
            return {{call.common_dtype(), call.broadcast_shape()}};
          }};
}

Tensor apply_binary(const Op& op, const TensorOrScalar& a, const TensorOrScalar& b) {
  if (!a.is_scalar() && !b.is_scalar()) return apply(op, {a.tensor(), b.tensor()});
  const DType dtype = dtype_of_pair(op.name, a, b);
  if (is_half(dtype)) {
    return of_pair(op.name, op.domain, a, b,
                   [&](const Tensor& x, const Tensor& y) { return apply(op, {x, y}); });
  }
  if (!a.is_scalar()) return apply(op, {a.tensor(), as_tensor(op.name, b, dtype, a)});
  return apply(op, {as_tensor(op.name, a, dtype, b), as_tensor(op.name, b, dtype, a)});
}

}  // namespace reel::internal
