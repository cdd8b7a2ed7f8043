#include "reel/core/ops/statistics/random.h"

#include "reel/core/dispatch/apply.h"
#include "reel/core/dispatch/batching.h"
#include "reel/core/ir/primitives.h"
#include "reel/core/ops/basic.h"

namespace reel {
namespace internal {
namespace {

Types infer_draw(const Call& call) {
  const Shape& position = call.shape(0);
  const Shape& shape = call.attributes.integers(0);
  if (call.dtype(0) != DType::kU32 || position.empty() || position.back() != 4 ||
      position.size() > shape.size() + 1 ||
      !std::equal(position.begin(), position.end() - 1, shape.begin())) {
    call.fail(ErrorKind::kInvalidArgument, "the position is ", call.type(0),
              ", expected u32[4], perhaps after the first axes of ", shape);
  }
  const DType dtype = call.attributes.dtype(1);
  if (!is_floating(dtype) || is_half(dtype)) {
    call.fail(ErrorKind::kDTypeMismatch, "draws floating-point numbers, not ", dtype);
  }
  return {{dtype, call.attributes.integers(0)}};
}

OpSpec distribution(std::string_view name) {
  return {.name = name,
          .attributes = {{"shape", AttributeSpec::kIntegers}, {"dtype", AttributeSpec::kDType}},
          .infer = infer_draw,
          .batch = [](const BatchCall& call) {
            return apply_all(call.op, call.batches(),
                             {call.batched(call.results[0].shape), call.attributes[1]});
          }};
}

Tensor draw(const Op& op, const Shape& shape, const Generator* generator, DType dtype,
            Device device) {
  Tensor values = apply(op, {next_draw(generator, device)}, {shape, wide_dtype(dtype)});
  if (is_half(dtype) && &op == &kUniform) {
    // Rounding to nearest could give 1, so the digits that a half lacks are dropped.
    const int steps = dtype == DType::kF16 ? 1 << 11 : 1 << 8;
    values = floor(values * steps) / steps;
  }
  return cast(values, dtype);
}

}  // namespace

REEL_EARLY const Op kUniform(distribution("rand"));
REEL_EARLY const Op kNormal(distribution("randn"));

}  // namespace internal

Tensor rand(const Shape& shape, DType dtype, Device device) {
  return internal::draw(internal::kUniform, shape, nullptr, dtype, device);
}

Tensor rand(const Shape& shape, const Generator& generator, DType dtype, Device device) {
  return internal::draw(internal::kUniform, shape, &generator, dtype, device);
}

Tensor randn(const Shape& shape, DType dtype, Device device) {
  return internal::draw(internal::kNormal, shape, nullptr, dtype, device);
}

Tensor randn(const Shape& shape, const Generator& generator, DType dtype, Device device) {
  return internal::draw(internal::kNormal, shape, &generator, dtype, device);
}

}  // namespace reel
