#include "reel/core/ops/statistics/statistics.h"

#include <algorithm>
#include <cmath>

#include "reel/core/ops/composite.h"
#include "reel/core/ops/statistics/moments.h"

namespace reel {
namespace {

using namespace internal;

// `formula(x)`, a reduction along `axes` that keeps them, for real or complex numbers.
template <typename Formula>
Tensor reduction(std::string_view name, const Tensor& x, const Axes& axes, bool keepdims,
                 Formula formula) {
  return of_inexact(name, x, [&](const Tensor& t) {
    const Shape sorted = resolve_axes(name, axes, t.shape().size());
    const Tensor kept = formula(t);
    return keepdims ? kept : reshape(kept, reduced_shape(t.shape(), sorted, /*keepdims=*/false));
  });
}

// Where the plain sum overflows, the terms are scaled down first.
Tensor average(const Tensor& x, const Axes& axes) {
  if (is_complex(x.dtype())) return make_complex(average(real(x), axes), average(imag(x), axes));
  // Neither sum waits for the other, so a plan takes both in one pass.
  const Tensor unit = constant("mean", 0x1p-40, x.dtype(), x.device());
  const Tensor plain = sum(x, axes, /*keepdims=*/true);
  const Tensor scaled = sum(x * unit, axes, /*keepdims=*/true);
  const Tensor fits = isfinite(plain);
  return where(fits, plain, scaled) / reduced_count("mean", x, axes) / where(fits, 1, unit);
}

Tensor euclidean_norm(const Tensor& x, const Axes& axes) {
  const Tensor scale = safe_scale(total_size(x, axes));
  const Tensor squares = squared_magnitude(x * cast(scale, x.dtype()));
  return sqrt(flat_at_zero(sum(squares, axes, /*keepdims=*/true))) / scale;
}

// The sizes are measured against the one that has the largest power, so that no power exceeds 1.
Tensor norm_of_order(const Tensor& size, const Axes& axes, double order) {
  Tensor extreme = order > 0 ? max(size, axes, /*keepdims=*/true) : min(size, axes, true);
  if (std::isinf(order)) return extreme;
  const Tensor unit = where(isfinite(extreme) & (extreme > 0), stop_gradient(extreme), 1);
  const Tensor powers = sum(pow(flat_at_zero(size / unit), order), axes, /*keepdims=*/true);
  return pow(flat_at_zero(powers), 1 / order) * unit;
}

}  // namespace

Tensor mean(const Tensor& x) { return mean(x, every_axis(x)); }
Tensor mean(const Tensor& x, const Axes& axes, internal::Bool keepdims) {
  return reduction("mean", x, axes, keepdims, [&](const Tensor& t) { return average(t, axes); });
}

Tensor var(const Tensor& x) { return var(x, every_axis(x)); }
Tensor var(const Tensor& x, const VarianceOptions& options) {
  return var(x, every_axis(x), options);
}
Tensor var(const Tensor& x, const Axes& axes, const VarianceOptions& options) {
  return reduction("var", x, axes, options.keepdims,
                   [&](const Tensor& t) { return Moments(t, axes).variance(options.ddof); });
}

Tensor stddev(const Tensor& x) { return stddev(x, every_axis(x)); }
Tensor stddev(const Tensor& x, const VarianceOptions& options) {
  return stddev(x, every_axis(x), options);
}
Tensor stddev(const Tensor& x, const Axes& axes, const VarianceOptions& options) {
  return reduction("stddev", x, axes, options.keepdims,
                   [&](const Tensor& t) { return Moments(t, axes).deviation(options.ddof); });
}

Tensor norm(const Tensor& x) { return norm(x, every_axis(x)); }
Tensor norm(const Tensor& x, const NormOptions& options) { return norm(x, every_axis(x), options); }
Tensor norm(const Tensor& x, const Axes& axes, const NormOptions& options) {
  const double order = options.order;
  if (std::isnan(order)) fail(ErrorKind::kInvalidArgument, "norm: the order is ", order);
  return reduction("norm", x, axes, options.keepdims, [&](const Tensor& t) {
    if (order == 2) return euclidean_norm(t, axes);
    const Tensor size = abs(t);
    if (order == 1 || reduced_count("norm", t, axes) == 0) return sum(size, axes, true);
    if (order == 0) return sum(cast(size != 0, size.dtype()), axes, /*keepdims=*/true);
    return norm_of_order(size, axes, order);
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
