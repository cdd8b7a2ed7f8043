#include "reel/core/ops/statistics/sampling.h"

#include "reel/core/ops/composite.h"
#include "reel/core/ops/statistics/random.h"
#include "reel/core/ops/statistics/sorting.h"
#include "reel/core/tensor/visit_dtype.h"

namespace reel {
namespace {

using namespace internal;

// Of the 53 bits of a draw, this leaves 13 to even out the numbers' chances.
constexpr double kWidestRange = 0x1p40;

// In each, `generator` is one Generator or none.
Tensor draw_integers(std::int64_t low, std::int64_t high, const Shape& shape, DType dtype,
                     Device device, const auto&... generator) {
  if (!is_integer(dtype)) fail(ErrorKind::kDTypeMismatch, "randint: draws integers, not ", dtype);
  const auto [lowest, highest] = integer_range(dtype);
  const auto range = static_cast<double>(static_cast<long double>(high) - low);
  if (low >= high || low < lowest || high - 1 > highest || range > kWidestRange) {
    fail(ErrorKind::kInvalidArgument, "randint: cannot draw ", dtype, " numbers from ", low,
         " up to ", high);
  }
  const Tensor steps = floor(rand(shape, generator..., DType::kF64, device) * range);
  return dtype == DType::kI64 ? cast(steps, dtype) + low : cast(steps + low, dtype);
}

Tensor draw_order(std::int64_t count, Device device, const auto&... generator) {
  if (count < 0) fail(ErrorKind::kInvalidArgument, "randperm: the count is ", count);
  return argsort(rand({count}, generator..., DType::kF64, device));
}

// The largest logit after Gumbel noise is added. A draw of 0 would make that noise infinite.
Tensor draw_classes(const Tensor& logits, const auto&... generator) {
  check_domain("categorical", Domain::kFloats, logits.dtype());
  if (logits.rank() == 0 || logits.size(-1) == 0)
    fail(ErrorKind::kShape, "categorical: logits of shape ", logits.shape(), " have no classes");
  const Tensor scores = widened(stop_gradient(logits));
  const Tensor uniform = rand(scores.shape(), generator..., scores.dtype(), scores.device());
  const Tensor top = max(scores, -1, /*keepdims=*/true);
  // The comparison lets infinite logits share the whole probability.
  const Tensor noisy = where(scores == top, 0, scores - top) - log(-log(maximum(uniform, 1e-30)));
  const Tensor drawn = where(squeeze(top, -1) > -kInfinity, argmax(noisy, -1), kNoDistribution);
  return take(arange(scores.size(-1), DType::kI32, scores.device()), drawn, 0);
}

}  // namespace

Tensor randint(std::int64_t low, std::int64_t high, const Shape& shape, DType dtype,
               Device device) {
  return draw_integers(low, high, shape, dtype, device);
}

Tensor randint(std::int64_t low, std::int64_t high, const Shape& shape, const Generator& generator,
               DType dtype, Device device) {
  return draw_integers(low, high, shape, dtype, device, generator);
}

Tensor randperm(std::int64_t count, Device device) { return draw_order(count, device); }

Tensor randperm(std::int64_t count, const Generator& generator, Device device) {
  return draw_order(count, device, generator);
}

Tensor categorical(const Tensor& logits) { return draw_classes(logits); }

Tensor categorical(const Tensor& logits, const Generator& generator) {
  return draw_classes(logits, generator);
}

}  // namespace reel
