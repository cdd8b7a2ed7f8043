#include "reel/core/ops/statistics.h"

#include <algorithm>
#include <cmath>

#include "reel/core/ops/composite.h"

namespace reel {
namespace {

using namespace internal;

// The same values. The selection keeps an infinite slope at 0 out of the gradient.
Tensor flat_at_zero(const Tensor& x) { return where(x == 0, 0, x); }

Tensor variance(std::string_view name, const Tensor& x, const Axes& axes,
                const VarianceOptions& options) {
  const std::int64_t count = reduced_count(name, x, axes);
  // Two passes: the one-pass formula cancels to a negative variance when the mean is large.
  const Tensor squares =
      sum(squared_magnitude(x - mean(x, axes, /*keepdims=*/true)), axes, options.keepdims);
  // The subtraction is an op, so that the count may be a named dimension.
  return squares / relu(constant(name, count, squares.dtype(), x.device()) - options.ddof);
}

}  // namespace

Tensor mean(const Tensor& x) { return mean(x, every_axis(x)); }
Tensor mean(const Tensor& x, const Axes& axes, internal::Bool keepdims) {
  return of_inexact("mean", x, [&](const Tensor& t) {
    const std::int64_t count = reduced_count("mean", t, axes);
    return sum(t, axes, keepdims) / count;
  });
}

Tensor var(const Tensor& x) { return var(x, every_axis(x)); }
Tensor var(const Tensor& x, const VarianceOptions& options) {
  return var(x, every_axis(x), options);
}
Tensor var(const Tensor& x, const Axes& axes, const VarianceOptions& options) {
  return of_inexact("var", x, [&](const Tensor& t) { return variance("var", t, axes, options); });
}

Tensor stddev(const Tensor& x) { return stddev(x, every_axis(x)); }
Tensor stddev(const Tensor& x, const VarianceOptions& options) {
  return stddev(x, every_axis(x), options);
}
Tensor stddev(const Tensor& x, const Axes& axes, const VarianceOptions& options) {
  return of_inexact("stddev", x, [&](const Tensor& t) {
    return sqrt(flat_at_zero(variance("stddev", t, axes, options)));
  });
}

Tensor norm(const Tensor& x) { return norm(x, every_axis(x)); }
Tensor norm(const Tensor& x, const NormOptions& options) { return norm(x, every_axis(x), options); }
Tensor norm(const Tensor& x, const Axes& axes, const NormOptions& options) {
  const auto [order, keepdims] = options;
  if (std::isnan(order)) fail(ErrorKind::kInvalidArgument, "norm: the order is ", order);
  return of_inexact("norm", x, [&](const Tensor& t) {
    const bool is_empty = reduced_count("norm", t, axes) == 0;
    if (order == 2) return sqrt(flat_at_zero(sum(squared_magnitude(t), axes, keepdims)));
    const Tensor size = abs(t);
    if (order == 1 || is_empty) return sum(size, axes, keepdims);
    if (order == 0) return sum(cast(size != 0, size.dtype()), axes, keepdims);
    if (std::isinf(order)) return order > 0 ? max(size, axes, keepdims) : min(size, axes, keepdims);
    return pow(flat_at_zero(sum(pow(flat_at_zero(size), order), axes, keepdims)), 1 / order);
  });
}

Tensor logsumexp(const Tensor& x) { return logsumexp(x, every_axis(x)); }
Tensor logsumexp(const Tensor& x, const Axes& axes, internal::Bool keepdims) {
  return of_floats("logsumexp", x, [&](const Tensor& t) {
    if (reduced_count("logsumexp", t, axes) == 0) return sum(t, axes, keepdims) - kInfinity;
    const Tensor peak = stop_gradient(max(t, axes, /*keepdims=*/true));
    const Tensor shift = where(isinf(peak), 0, peak);
    const Tensor total = sum(exp(t - shift), axes, keepdims);
    return log(flat_at_zero(total)) + reshape(shift, total.shape());
  });
}

}  // namespace reel
