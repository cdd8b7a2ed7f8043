#include "reel/core/ops/complex.h"

#include "reel/core/ops/composite.h"

namespace reel {
namespace internal {
namespace {

OpSpec between_parts(std::string_view name, int arity, decltype(OpSpec::infer) infer) {
  OpSpec spec = elementwise(name, arity, Domain::kFloats, Linearity::kJoint);
  spec.infer = infer;
  spec.moves_elements = true;
  return spec;
}

Types infer_part(const Call& call) {
  if (!is_complex(call.dtype(0))) {
    call.fail(ErrorKind::kDTypeMismatch, "takes complex numbers, not ", call.dtype(0));
  }
  return {{real_dtype(call.dtype(0)), call.shape(0)}};
}

Types infer_whole(const Call& call) {
  const DType part = call.common_dtype();
  if (!is_native(part))
    call.fail(ErrorKind::kDTypeMismatch, "the parts are f32 or f64, not ", part);
  return {{complex_dtype(part), call.broadcast_shape()}};
}

}  // namespace

REEL_EARLY const Op kReal(between_parts("real", 1, infer_part));
REEL_EARLY const Op kImag(between_parts("imag", 1, infer_part));
REEL_EARLY const Op kComplex(between_parts("make_complex", 2, infer_whole));

Tensor stretched(const Tensor& z, const TensorOrScalar& factor) {
  if (!is_complex(z.dtype())) return chain(z, factor);
  return make_complex(chain(real(z), factor), chain(imag(z), factor));
}

Tensor squared_magnitude(const Tensor& z) {
  return is_complex(z.dtype()) ? square(real(z)) + square(imag(z)) : square(z);
}

}  // namespace internal

using namespace internal;

Tensor make_complex(const TensorOrScalar& real, const TensorOrScalar& imag) {
  return apply_binary(kComplex, real, imag);
}

Tensor polar(const Tensor& magnitude, const Tensor& angle) {
  // An infinite magnitude on the real axis has no imaginary part.
  return of_pair("polar", Domain::kFloats, magnitude, angle, [](const Tensor& r, const Tensor& a) {
    return make_complex(r * cos(a), chain(sin(a), r));
  });
}

Tensor real(const Tensor& z) { return is_complex(z.dtype()) ? apply(kReal, {z}) : z; }

Tensor imag(const Tensor& z) {
  return is_complex(z.dtype()) ? apply(kImag, {z}) : filled("imag", z.shape(), 0, z);
}

Tensor conj(const Tensor& z) { return is_complex(z.dtype()) ? make_complex(real(z), -imag(z)) : z; }

Tensor angle(const Tensor& z) {
  return of_inexact("angle", z, [](const Tensor& t) { return atan2(imag(t), real(t)); });
}

}  // namespace reel
