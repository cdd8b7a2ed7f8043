#include "reel/core/ops/statistics/cumulative.h"

#include "reel/core/dispatch/batching.h"
#include "reel/core/ops/composite.h"

namespace reel {
namespace internal {
namespace {

OpSpec scan(std::string_view name, Linearity linearity, decltype(OpSpec::decompose) decompose) {
  return {.name = name,
          .domain = Domain::kNumbers,
          .linearity = linearity,
          .infer = infer_along_rows,
          .batch = batch_leading_axes,
          .decompose = decompose,
          .decomposes_complex = decompose != nullptr};
}

// Each round doubles how far back a product reaches. With no division, zeros do the derivatives no
// harm.
Tensors multiply_by_doubling(const Attributes& /*attributes*/, std::span<const Tensor> in) {
  Tensor x = in[0];
  for (std::int64_t reach = 1; reach < x.size(-1); reach *= 2) {
    x = concat({slice(x, -1, 0, reach), slice(x, -1, reach) * slice(x, -1, 0, -reach)}, -1);
  }
  return {x};
}

Tensor apply_scan(const Op& op, const Tensor& x, std::int64_t axis) {
  return along_axis(op.name, countable(x), axis,
                    [&](const Tensor& rows) { return apply(op, {rows}); });
}

}  // namespace

REEL_EARLY const Op kCumsum(scan("cumsum", Linearity::kJoint, nullptr));
REEL_EARLY const Op kCumprod(scan("cumprod", Linearity::kNone, multiply_by_doubling));

}  // namespace internal

using namespace internal;

Tensor cumsum(const Tensor& x) { return cumsum(flatten(x), 0); }
Tensor cumsum(const Tensor& x, std::int64_t axis) { return apply_scan(kCumsum, x, axis); }
Tensor cumprod(const Tensor& x) { return cumprod(flatten(x), 0); }
Tensor cumprod(const Tensor& x, std::int64_t axis) { return apply_scan(kCumprod, x, axis); }

}  // namespace reel
