#include "reel/core/ops/elementwise.h"

#include "reel/core/apply.h"
#include "reel/core/ops/creation.h"

namespace reel::internal {

OpSpec elementwise(std::string_view name, int arity, Domain domain) {
  return {.name = name,
          .kind = OpKind::kElementwise,
          .arity = arity,
          .domain = domain,
          .infer = [](const Call& call) -> Types {
            return {{call.common_dtype(), call.broadcast_shape()}};
          }};
}

std::pair<Tensor, Tensor> as_tensors(const Op& op, const TensorOrScalar& a,
                                     const TensorOrScalar& b) {
  const auto beside = [&](const TensorOrScalar& self, const TensorOrScalar& other) {
    if (!self.is_scalar()) return self.tensor();
    if (other.is_scalar()) {
      return constant(op.name, self.scalar(), std::max(a.scalar().dtype(), b.scalar().dtype()));
    }
    return constant(op.name, self.scalar(), other.tensor().dtype(), other.tensor().device());
  };
  return {beside(a, b), beside(b, a)};
}

Tensor apply_binary(const Op& op, const TensorOrScalar& a, const TensorOrScalar& b) {
  auto [left, right] = as_tensors(op, a, b);
  return apply(op, {std::move(left), std::move(right)});
}

}  // namespace reel::internal
