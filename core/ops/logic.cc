#include "reel/core/ops/logic.h"

#include "reel/core/apply.h"
#include "reel/core/ops/arithmetic.h"
#include "reel/core/ops/elementwise.h"
#include "reel/core/primitives.h"

namespace reel {
namespace internal {
namespace {

OpSpec comparison(std::string_view name) {
  return {.name = name,
          .kind = OpKind::kElementwise,
          .arity = 2,
          .infer = [](const Call& call) -> Types {
            call.common_dtype();
            return {{DType::kBool, call.broadcast_shape()}};
          }};
}

}  // namespace

REEL_EARLY const Op kEqual(comparison("equal"));
REEL_EARLY const Op kNotEqual(comparison("not_equal"));
REEL_EARLY const Op kLess(comparison("less"));
REEL_EARLY const Op kLessEqual(comparison("less_equal"));

REEL_EARLY const Op kWhere({
    .name = "where",
    .kind = OpKind::kElementwise,
    .arity = 3,
    .infer = [](const Call& call) -> Types {
      if (call.dtype(0) != DType::kBool) {
        call.fail(ErrorKind::kDTypeMismatch, "the condition is ", call.dtype(0), ", not bool");
      }
      return {{call.common_dtype(1), call.broadcast_shape()}};
    },
});

REEL_EARLY const Op kCast({
    .name = "cast",
    .kind = OpKind::kElementwise,
    .attributes = {{"dtype", AttributeSpec::kDType}},
    .infer = [](const Call& call) -> Types { return {{call.attributes.dtype(0), call.shape(0)}}; },
});

REEL_EARLY const Op kCopy(elementwise("copy", 1, Domain::kAny));

}  // namespace internal

using namespace internal;

Tensor operator==(const TensorOrScalar& a, const TensorOrScalar& b) {
  return apply_binary(kEqual, a, b);
}
Tensor operator!=(const TensorOrScalar& a, const TensorOrScalar& b) {
  return apply_binary(kNotEqual, a, b);
}
Tensor operator<(const TensorOrScalar& a, const TensorOrScalar& b) {
  return apply_binary(kLess, a, b);
}
Tensor operator<=(const TensorOrScalar& a, const TensorOrScalar& b) {
  return apply_binary(kLessEqual, a, b);
}
Tensor operator>(const TensorOrScalar& a, const TensorOrScalar& b) { return b < a; }
Tensor operator>=(const TensorOrScalar& a, const TensorOrScalar& b) { return b <= a; }

Tensor logical_and(const Tensor& a, const Tensor& b) {
  return cast(a, DType::kBool) * cast(b, DType::kBool);
}
Tensor logical_or(const Tensor& a, const Tensor& b) {
  return cast(a, DType::kBool) + cast(b, DType::kBool);
}
Tensor logical_not(const Tensor& x) { return x == 0; }

Tensor where(const Tensor& condition, const TensorOrScalar& a, const TensorOrScalar& b) {
  auto [chosen, otherwise] = as_tensors(kWhere, a, b);
  return apply(kWhere, {condition, std::move(chosen), std::move(otherwise)});
}

Tensor cast(const Tensor& x, DType dtype) {
  return x.dtype() == dtype ? x : apply(kCast, {x}, {dtype});
}

}  // namespace reel
