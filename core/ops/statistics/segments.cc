#include "reel/core/ops/statistics/segments.h"

#include "reel/core/ops/composite.h"
#include "reel/core/ops/statistics/sorting.h"

namespace reel {
namespace {

using namespace internal;

// The ids of a call, checked.
class Segments {
 public:
  Segments(std::string_view name, const Tensor& x, const Tensor& ids, std::int64_t count)
      : name_(name), ids_(from_the_start(name, ids, kNegativeId)), count_(count) {
    if (x.rank() == 0 || ids.shape() != Shape{x.size(0)}) {
      fail(ErrorKind::kShape, name, ": ids of shape ", ids.shape(),
           " do not give one to each row of ", x.shape());
    }
    if (count < 0) fail(ErrorKind::kInvalidArgument, name, ": there are ", count, " segments");
  }

  Tensor sums(const Tensor& x) const {
    return reshape(apply(kScatterAdd, {as_matrix(x), expand_dims(ids_, 1)}, {count_}),
                   shape_for(x));
  }

  // An empty segment's is -inf.
  Tensor peaks(const Tensor& x) const {
    const Tensor rows = as_matrix(x);
    const Tensor lowest = filled(name_, {count_, rows.size(1)}, -kInfinity, x);
    return reshape(apply(kPutMax, {lowest, rows, expand_dims(ids_, 1)}), shape_for(x));
  }

  // How many rows each has, shaped to broadcast with the results for `x`.
  Tensor sizes(const Tensor& x) const {
    return sums(ones(with_extent(repeated(x.rank(), 1), 0, x.size(0)), DType::kI32, x.device()));
  }

  // For each row, that of its segment.
  Tensor spread(const Tensor& results) const { return take(results, ids_, 0); }

 private:
  static Tensor as_matrix(const Tensor& x) {
    return x.rank() == 1 ? expand_dims(x, 1) : flatten(x, 1);
  }
  Shape shape_for(const Tensor& x) const { return with_extent(x.shape(), 0, count_); }

  std::string_view name_;
  Tensor ids_;
  std::int64_t count_;
};

// Written from the smallest to the largest, each place is left with its maximum.
Tensors put_max_formula(const Attributes& /*attributes*/, std::span<const Tensor> in) {
  const Tensor order = argsort(in[1], -2);
  const Tensor places = take_along_axis(broadcast_to(in[2], in[1].shape()), order, -2);
  const Tensor lowest = filled("put_max", in[0].shape(), -kInfinity, in[0]);
  const Tensor rising = take_along_axis(in[1], order, -2);
  return {maximum(in[0], apply(kPut, {lowest, rising, places}, {/*distinct=*/false}))};
}

}  // namespace

REEL_EARLY const Op internal::kPutMax([] {
  OpSpec spec = putting("put_max");
  spec.domain = Domain::kFloats;
  spec.linearity = Linearity::kNone;
  spec.decompose = put_max_formula;
  return spec;
}());

Tensor segment_sum(const Tensor& x, const Tensor& ids, std::int64_t count) {
  return Segments("segment_sum", x, ids, count).sums(countable(x));
}

Tensor segment_mean(const Tensor& x, const Tensor& ids, std::int64_t count) {
  const Segments segments("segment_mean", x, ids, count);
  return of_floats("segment_mean", x, [&](const Tensor& t) {
    return segments.sums(t) / cast(maximum(segments.sizes(t), 1), t.dtype());
  });
}

Tensor segment_max(const Tensor& x, const Tensor& ids, std::int64_t count) {
  const Segments segments("segment_max", x, ids, count);
  return of_floats("segment_max", x, [&](const Tensor& t) {
    return where(segments.sizes(t) > 0, segments.peaks(t), 0);
  });
}

Tensor segment_softmax(const Tensor& x, const Tensor& ids, std::int64_t count) {
  const Segments segments("segment_softmax", x, ids, count);
  return of_floats("segment_softmax", x, [&](const Tensor& t) {
    const Tensor weights = exp(t - segments.spread(segments.peaks(stop_gradient(t))));
    return weights / segments.spread(segments.sums(weights));
  });
}

}  // namespace reel
