#include "reel/core/ops/composite.h"

#include <algorithm>
#include <array>
#include <bit>

#include "reel/core/base/platform/per_thread.h"
#include "reel/core/dispatch/context.h"

namespace reel::internal {
namespace {

// The tensors that a thread last made of numbers. Making one costs half as much as an op on it.
class RecentNumbers {
 public:
  static Tensor get(std::string_view name, const Scalar& value, DType dtype, Device device) {
    if (context.recorder != nullptr || !is_floating(dtype) || is_complex(value.dtype()))
      return constant(name, value, dtype, device);
    auto& recent = per_thread<RecentNumbers>();
    const auto bits = std::bit_cast<std::uint64_t>(value.real());
    auto& [known, tensor] = recent.slots_[bits * 0x9E3779B97F4A7C15 >> 60];
    if (!tensor.defined() || known != bits || tensor.dtype() != dtype ||
        tensor.device() != device) {
      tensor = constant(name, value.real(), dtype, device);
      known = bits;
    }
    return tensor;
  }

 private:
  std::array<std::pair<std::uint64_t, Tensor>, 16> slots_;
};

}  // namespace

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
  return RecentNumbers::get(name, operand.scalar(), dtype,
                            other.is_scalar() ? default_device() : other.tensor().device());
}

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
