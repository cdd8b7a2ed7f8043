#include "reel/core/ops/statistics/sampling.h"

#include "reel/core/ops/composite.h"
#include "reel/core/ops/statistics/cumulative.h"
#include "reel/core/ops/statistics/random.h"
#include "reel/core/ops/statistics/sorting.h"
#include "reel/core/tensor/visit_dtype.h"

namespace reel {
namespace {

using namespace internal;

// Whole numbers are made from f32 draws, since a device may have no f64. Each has 24 random bits,
// and a number takes enough of them to leave 16 bits or more for evening out the chances.
constexpr std::int64_t kWidestRange = std::int64_t{1} << 40;
constexpr std::int64_t kWidestNarrowRange = std::int64_t{1} << 32;

// floor(u * range), for the fraction u whose digits in base 2^24 lie along the last axis. It is a
// long multiplication in base 2^12, in which no intermediate value reaches the range.
Tensor scaled_fraction(const Tensor& draws, std::int64_t range, DType dtype) {
  constexpr std::int64_t kBase = 1 << 12;
  const Tensor digits = cast(draws * (kBase * kBase), dtype);
  Tensor total = zeros({}, dtype, draws.device());
  for (std::int64_t i = digits.size(-1); i-- > 0;) {
    const Tensor pair = squeeze(slice(digits, -1, i, i + 1), -1);
    for (const Tensor& digit : {pair % kBase, pair / kBase}) {
      total = digit * (range / kBase) + total / kBase +
              (digit * (range % kBase) + total % kBase) / kBase;
    }
  }
  return total;
}

// In each, `generator` is one Generator or none.
Tensor draw_integers(std::int64_t low, std::int64_t high, const Shape& shape, DType dtype,
                     Device device, const auto&... generator) {
  if (!is_integer(dtype)) fail(ErrorKind::kDTypeMismatch, "randint: draws integers, not ", dtype);
  const auto [lowest, highest] = integer_range(dtype);
  const long double range = static_cast<long double>(high) - low;
  if (low >= high || low < lowest || high - 1 > highest || range > kWidestRange) {
    fail(ErrorKind::kInvalidArgument, "randint: cannot draw ", dtype, " numbers from ", low,
         " up to ", high);
  }
  const Shape digits = joined({shape, {range > kWidestNarrowRange ? 3 : 2}});
  const DType counted = dtype == DType::kI64 ? dtype : DType::kU32;
  const Tensor steps =
      scaled_fraction(rand(digits, generator..., DType::kF32, device), high - low, counted);
  return cast(steps + (dtype == DType::kI64 ? low : static_cast<std::uint32_t>(low)), dtype);
}

Tensor draw_order(std::int64_t count, Device device, const auto&... generator) {
  if (count < 0) fail(ErrorKind::kInvalidArgument, "randperm: the count is ", count);
  // Two stable sorts order by keys of 48 bits, of which few are equal.
  const Tensor keys = transpose(rand({count, 2}, generator..., DType::kF32, device));
  const Tensor order = argsort(keys[1]);
  return take(order, argsort(take(keys[0], order, 0)), 0);
}

// A draw of 0 would make it infinite.
Tensor gumbel_noise(const Tensor& like, const auto&... generator) {
  return -log(-log(maximum(rand(like.shape(), generator..., like.dtype(), like.device()), 1e-30)));
}

// The largest logit after Gumbel noise is added.
Tensor draw_classes(const Tensor& logits, const auto&... generator) {
  check_domain("categorical", Domain::kFloats, logits.dtype());
  if (logits.rank() == 0 || logits.size(-1) == 0)
    fail(ErrorKind::kShape, "categorical: logits of shape ", logits.shape(), " have no classes");
  const Tensor scores = widened(stop_gradient(logits));
  const Tensor top = max(scores, -1, /*keepdims=*/true);
  // The comparison lets infinite logits share the whole probability.
  const Tensor noisy = where(scores == top, 0, scores - top) + gumbel_noise(scores, generator...);
  const Tensor drawn = where(squeeze(top, -1) > -kInfinity, argmax(noisy, -1), kNoDistribution);
  return take(arange(scores.size(-1), DType::kI32, scores.device()), drawn, 0);
}

Tensor draw_flags(const Tensor& probabilities, const auto&... generator) {
  return of_floats("bernoulli", stop_gradient(probabilities), [&](const Tensor& p) {
    const Tensor flags =
        cast(rand(p.shape(), generator..., p.dtype(), p.device()) < p, DType::kI32);
    return take(arange(2, p.dtype(), p.device()),
                where((p >= 0) & (p <= 1), flags, kNoProbability));
  });
}

// The first class whose running total is above each draw.
Tensor draw_with_replacement(const Tensor& weights, std::int64_t count, const auto&... generator) {
  const std::int64_t classes = weights.size(-1);
  const Tensor totals = cumsum(weights / max(weights, -1, /*keepdims=*/true), -1);
  const Shape shape = with_extent(weights.shape(), weights.rank() - 1, count);
  const Tensor draws =
      rand(shape, generator..., weights.dtype(), weights.device()) * slice(totals, -1, -1);
  const Tensor passed = minimum(searchsorted(totals, draws, Side::kRight), classes - 1);
  // Rounding in the totals could leave a draw on a class of weight 0. It goes to the heaviest.
  return where(take_along_axis(weights, passed, -1) > 0, passed, argmax(weights, -1, true));
}

Tensor draw_weighted(const Tensor& given, std::int64_t count, bool replacement,
                     const auto&... generator) {
  check_domain("multinomial", Domain::kFloats, given.dtype());
  const std::int64_t needed = replacement ? 1 : std::max<std::int64_t>(count, 1);
  if (given.rank() == 0 || count < 0 || given.size(-1) < needed) {
    fail(ErrorKind::kShape, "multinomial: cannot draw ", count, " classes ",
         replacement ? "with" : "without", " replacement from weights of shape ", given.shape());
  }
  const Tensor weights = widened(stop_gradient(given));
  const Tensor drawn =
      replacement ? draw_with_replacement(weights, count, generator...)
                  : topk(log(weights) + gumbel_noise(weights, generator...), count).indices;
  const Tensor is_sound = all((weights >= 0) & isfinite(weights), -1, /*keepdims=*/true) &
                          (sum(weights > 0, -1, /*keepdims=*/true) >= needed);
  return take(arange(weights.size(-1), DType::kI32, weights.device()),
              where(is_sound, drawn, kTooFewWeights), 0);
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

Tensor bernoulli(const Tensor& probabilities) { return draw_flags(probabilities); }

Tensor bernoulli(const Tensor& probabilities, const Generator& generator) {
  return draw_flags(probabilities, generator);
}

Tensor multinomial(const Tensor& weights, std::int64_t count, bool replacement) {
  return draw_weighted(weights, count, replacement);
}

Tensor multinomial(const Tensor& weights, std::int64_t count, bool replacement,
                   const Generator& generator) {
  return draw_weighted(weights, count, replacement, generator);
}

}  // namespace reel
