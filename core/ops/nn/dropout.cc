#include "reel/core/ops/nn/dropout.h"

#include "reel/core/ops/composite.h"
#include "reel/core/tensor/generator.h"

namespace reel {

using namespace internal;

double internal::checked_dropout(std::string_view op, double rate) {
  if (!(rate >= 0 && rate <= 1))
    fail(ErrorKind::kInvalidArgument, op, ": the dropout rate is ", rate, ", expected 0 to 1");
  return rate;
}

Tensor internal::dropout_factors(const Tensor& position, const Tensor& x, double rate) {
  const Tensor kept = apply(kUniform, {position}, {x.shape(), DType::kF32}) >= rate;
  return cast(kept, x.dtype()) * (rate < 1 ? 1 / (1 - rate) : 0);
}

Tensor dropout(const Tensor& x, double rate) {
  if (checked_dropout("dropout", rate) == 0) return x;
  // A product, and not a choice, so that a NaN is never hidden.
  return of_floats("dropout", x, [&](const Tensor& t) {
    return t * dropout_factors(next_draw(nullptr, t.device()), t, rate);
  });
}

}  // namespace reel
