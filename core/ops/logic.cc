#include "reel/core/ops/logic.h"

#include "reel/core/ops/composite.h"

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

REEL_EARLY const Op kBitwiseAnd(elementwise("bitwise_and", 2, Domain::kIntegers));

REEL_EARLY const Op kWhere({
    .name = "where",
    .kind = OpKind::kElementwise,
    .arity = 3,
    .linearity = Linearity::kJoint,
    .infer = [](const Call& call) -> Types {
      if (call.dtype(0) != DType::kBool) {
        call.fail(ErrorKind::kDTypeMismatch, "the condition is ", call.dtype(0), ", not bool");
      }
      return {{call.common_dtype(1), call.broadcast_shape()}};
    },
});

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

Tensor operator&(const TensorOrScalar& a, const TensorOrScalar& b) {
  return apply_binary(kBitwiseAnd, a, b);
}

// A sum counts the bits that both have twice, and wraps as they would.
Tensor operator|(const TensorOrScalar& a, const TensorOrScalar& b) {
  return of_pair("bitwise_or", Domain::kIntegers, a, b, [](const Tensor& x, const Tensor& y) {
    return x.is<bool>() ? x + y : x + y - (x & y);
  });
}

Tensor operator^(const TensorOrScalar& a, const TensorOrScalar& b) {
  return of_pair("bitwise_xor", Domain::kIntegers, a, b, [](const Tensor& x, const Tensor& y) {
    return x.is<bool>() ? x != y : x + y - 2 * (x & y);
  });
}

Tensor operator~(const Tensor& x) {
  check_domain("bitwise_not", Domain::kIntegers, x.dtype());
  return x.is<bool>() ? !x : -x - 1;
}

Tensor logical_and(const Tensor& a, const Tensor& b) {
  check_broadcast("logical_and", a, b);
  return cast(a, DType::kBool) & cast(b, DType::kBool);
}

Tensor logical_or(const Tensor& a, const Tensor& b) {
  check_broadcast("logical_or", a, b);
  return cast(a, DType::kBool) | cast(b, DType::kBool);
}

Tensor logical_xor(const Tensor& a, const Tensor& b) {
  check_broadcast("logical_xor", a, b);
  return cast(a, DType::kBool) ^ cast(b, DType::kBool);
}

Tensor logical_not(const Tensor& x) { return x == 0; }

Tensor isnan(const Tensor& x) { return x != x; }  // NOLINT(misc-redundant-expression)

Tensor isinf(const Tensor& x) {
  if (is_complex(x.dtype())) return isinf(real(x)) | isinf(imag(x));
  return is_floating(x.dtype()) ? abs(x) == kInfinity : isnan(x);
}

Tensor isfinite(const Tensor& x) {
  if (is_complex(x.dtype())) return isfinite(real(x)) & isfinite(imag(x));
  return is_floating(x.dtype()) ? abs(x) < kInfinity : !isnan(x);
}

Tensor isclose(const Tensor& a, const Tensor& b, double relative, double absolute) {
  check_same_dtype("isclose", a.dtype(), b.dtype());
  check_broadcast("isclose", a, b);
  const DType dtype = is_inexact(a.dtype()) ? wide_dtype(a.dtype()) : DType::kF64;
  const Tensor x = cast(a, dtype);
  const Tensor y = cast(b, dtype);
  return (x == y) | (isfinite(y) & (abs(x - y) <= absolute + relative * abs(y)));
}

bool allclose(const Tensor& a, const Tensor& b, double relative, double absolute) {
  return all(isclose(a, b, relative, absolute)).item<bool>();
}

Tensor where(const Tensor& condition, const TensorOrScalar& a, const TensorOrScalar& b) {
  const DType dtype = dtype_of_pair("where", a, b);
  return apply(kWhere, {condition, as_tensor("where", a, dtype, condition),
                        as_tensor("where", b, dtype, condition)});
}

}  // namespace reel
