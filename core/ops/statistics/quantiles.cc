#include "reel/core/ops/statistics/quantiles.h"

#include "reel/core/ops/composite.h"
#include "reel/core/ops/statistics/sorting.h"

namespace reel {
namespace {

using namespace internal;

Tensor quantile_of_sorted(std::string_view name, const Tensor& sorted, double q) {
  if (!(q >= 0 && q <= 1))
    fail(ErrorKind::kInvalidArgument, name, ": q is ", q, ", expected 0 to 1");
  const std::int64_t count = sorted.size(-1);
  const double place = q * static_cast<double>(count - 1);
  const auto below = static_cast<std::int64_t>(place);
  // The median takes the same ops for an odd count as for an even one, so one graph serves both.
  const double weight = q == 0.5 ? 0.5 : place - static_cast<double>(below);
  Tensor value = select(sorted, -1, below);
  if (weight > 0) {
    const Tensor above = select(sorted, -1, q == 0.5 ? count / 2 : below + 1);
    // A difference that is not finite would turn an infinity into NaN, or a number into an
    // infinity.
    value = where(isfinite(above - value), lerp(value, above, weight),
                  (1 - weight) * value + weight * above);
  }
  const Tensor last = select(sorted, -1, -1);
  return where(isnan(last), last, value);
}

std::vector<Tensor> quantiles_of(std::string_view name, const Tensor& x,
                                 const std::vector<double>& q, const Axes& axes, bool keepdims) {
  check_domain(name, Domain::kFloats, x.dtype());
  const std::int64_t count = reduced_count(name, x, axes);
  if (count == 0) fail(ErrorKind::kShape, name, ": shape ", x.shape(), " has no elements to rank");
  if (q.empty()) fail(ErrorKind::kInvalidArgument, name, ": the list of q is empty");
  const Shape reduced = resolve_axes(name, axes, x.shape().size());
  const Shape others = reduced_shape(all_axes(x.shape().size()), reduced, /*keepdims=*/false);
  const Tensor sorted =
      sort(reshape(transpose(widened(x), joined({others, reduced})),
                   joined({reduced_shape(x.shape(), reduced, keepdims), {count}})));
  std::vector<Tensor> results;
  results.reserve(q.size());
  for (const double each : q)
    results.push_back(narrowed(quantile_of_sorted(name, sorted, each), x.dtype()));
  return results;
}

}  // namespace

Tensor median(const Tensor& x) { return median(x, every_axis(x)); }
Tensor median(const Tensor& x, const Axes& axes, internal::Bool keepdims) {
  return quantiles_of("median", x, {0.5}, axes, keepdims)[0];
}

Tensor quantile(const Tensor& x, double q) { return quantile(x, q, every_axis(x)); }
Tensor quantile(const Tensor& x, double q, const Axes& axes, internal::Bool keepdims) {
  return quantiles_of("quantile", x, {q}, axes, keepdims)[0];
}

Tensor quantile(const Tensor& x, const std::vector<double>& q) {
  return quantile(x, q, every_axis(x));
}
Tensor quantile(const Tensor& x, const std::vector<double>& q, const Axes& axes,
                internal::Bool keepdims) {
  return stack(quantiles_of("quantile", x, q, axes, keepdims));
}

}  // namespace reel
