#include "reel/core/ops/slicing.h"

#include <algorithm>
#include <limits>

#include "reel/core/dispatch/batching.h"
#include "reel/core/ir/sized_call.h"
#include "reel/core/ops/composite.h"

namespace reel {
namespace internal {
namespace {

constexpr std::int64_t kPastTheEnd = std::numeric_limits<std::int64_t>::max();

// Going backwards is going forwards from the other end, and this is a bound as that sees it.
template <typename Integer>
Integer forwards(const Integer& bound, std::int64_t step) {
  return step < 0 ? -1 - bound : bound;
}

SlicePositions positions_in(const Call& call, std::int64_t extent) {
  if (call.attributes.integer(3) == 0) call.fail(ErrorKind::kInvalidArgument, "the step is 0");
  if (extent < 0) call.fail(ErrorKind::kShape, "the extent is ", extent);
  return {call.attributes, extent};
}

std::vector<Size> slice_sizes(const SizedCall& call) {
  const Attributes& given = call.attributes();
  const std::int64_t step = given.integer(3);
  const Size extent = call.extent(0, given.integer(0));
  const auto bound = [&](std::size_t i) { return forwards(call.integer(i), step); };
  const auto is_from_end = [&](std::size_t i) { return forwards(given.integer(i), step) < 0; };
  Size end = extent;
  if (forwards(given.integer(2), step) != kPastTheEnd)
    end = is_from_end(2) ? extent + bound(2) : extent.at_most(bound(2));
  const Size length = is_from_end(1) ? end.at_most(end - extent - bound(1)) : end - bound(1);
  const std::int64_t stride = (step < 0 ? -1 * Size(step) : step).at({});
  return {(length.at_least(0) + (stride - 1)).over(stride)};
}

}  // namespace

SlicePositions::SlicePositions(const Attributes& attributes, std::int64_t extent)
    : step(attributes.integer(3)) {
  const auto distance = [&](std::int64_t given) {
    const std::int64_t bound = forwards(given, step);
    return std::clamp<std::int64_t>(bound < 0 ? bound + extent : bound, 0, extent);
  };
  const std::int64_t skipped = distance(attributes.integer(1));
  const std::int64_t length = distance(attributes.integer(2)) - skipped;
  first = step < 0 ? extent - 1 - skipped : skipped;
  count = length > 0 ? std::abs((length - 1) / step) + 1 : 0;
}

REEL_EARLY const Op kSlice({
    .name = "slice",
    .kind = OpKind::kView,
    .attributes = {{"axis", AttributeSpec::kInteger},
                   {"start", AttributeSpec::kInteger},
                   {"stop", AttributeSpec::kInteger},
                   {"step", AttributeSpec::kInteger}},
    .linearity = Linearity::kJoint,
    .infer = [](const Call& call) -> Types {
      const std::size_t axis = call.axis(0);
      return {{call.dtype(0),
               with_extent(call.shape(0), axis, positions_in(call, call.shape(0)[axis]).count)}};
    },
    .view =
        [](const Attributes& attributes, const Layout& input, const Shape& /*result*/) {
          const std::int64_t axis = attributes.integer(0);
          const auto [first, count, step] = SlicePositions(attributes, input.shape[axis]);
          return std::optional(input.sliced(axis, first, count, step));
        },
    .batch = batch_shifting_axes,
    .sizes = slice_sizes,
});

REEL_EARLY const Op kUnslice({
    .name = "unslice",
    .attributes = {{"axis", AttributeSpec::kInteger},
                   {"start", AttributeSpec::kInteger},
                   {"stop", AttributeSpec::kInteger},
                   {"step", AttributeSpec::kInteger},
                   {"extent", AttributeSpec::kInteger}},
    .linearity = Linearity::kJoint,
    .infer = [](const Call& call) -> Types {
      const std::size_t axis = call.axis(0);
      const std::int64_t extent = call.attributes.integer(4);
      call.expect_shape(0, "input",
                        with_extent(call.shape(0), axis, positions_in(call, extent).count));
      return {{call.dtype(0), with_extent(call.shape(0), axis, extent)}};
    },
    .batch = batch_shifting_axes,
    .moves_elements = true,
});

std::vector<Tensor> split_evenly(const Tensor& x, std::int64_t sections, std::int64_t axis) {
  const std::int64_t extent = x.size(resolve_axis("split", axis, x.shape().size()));
  if (sections < 1 || extent % sections != 0) {
    fail(ErrorKind::kShape, "split: axis ", axis, " of ", x.shape(), " does not divide into ",
         sections, " equal parts");
  }
  std::vector<std::int64_t> cuts;
  for (std::int64_t i = 1; i < sections; ++i) cuts.push_back(extent / sections * i);
  return split(x, cuts, axis);
}

}  // namespace internal

using namespace internal;

Tensor slice(const Tensor& x, std::int64_t axis, std::optional<std::int64_t> start,
             std::optional<std::int64_t> stop, std::int64_t step) {
  axis = resolve_axis("slice", axis, x.shape().size());
  return apply(kSlice, {x},
               {axis, start.value_or(forwards<std::int64_t>(0, step)),
                stop.value_or(forwards(kPastTheEnd, step)), step});
}

Tensor select(const Tensor& x, std::int64_t axis, std::int64_t index) {
  axis = resolve_axis("select", axis, x.shape().size());
  if (index < -x.size(axis) || index >= x.size(axis)) {
    fail(ErrorKind::kIndex, "select: index ", index, " is out of range for axis ", axis, " of ",
         x.shape());
  }
  const std::int64_t step = index < 0 ? -1 : 1;
  return squeeze(apply(kSlice, {x}, {axis, index, index + step, step}), axis);
}

Tensor Tensor::operator[](std::int64_t index) const { return select(*this, 0, index); }

Tensor flip(const Tensor& x) { return flip(x, every_axis(x)); }
Tensor flip(const Tensor& x, const Axes& axes) {
  Tensor flipped = x;
  for (const std::int64_t axis : resolve_axes("flip", axes, x.shape().size())) {
    flipped = slice(flipped, axis, {}, {}, -1);
  }
  return flipped;
}

std::vector<Tensor> split(const Tensor& x, const std::vector<std::int64_t>& cuts,
                          std::int64_t axis) {
  axis = resolve_axis("split", axis, x.shape().size());
  std::vector<Tensor> parts;
  parts.reserve(cuts.size() + 1);
  std::int64_t start = 0;
  for (const std::int64_t cut : cuts)
    parts.push_back(slice(x, axis, std::exchange(start, cut), cut));
  parts.push_back(slice(x, axis, start));
  return parts;
}

std::vector<Tensor> chunk(const Tensor& x, std::int64_t count, std::int64_t axis) {
  if (count < 1) fail(ErrorKind::kInvalidArgument, "chunk: the count is ", count);
  const std::int64_t extent = x.size(resolve_axis("chunk", axis, x.shape().size()));
  if (extent == 0) return split_evenly(x, count, axis);
  const std::int64_t size = (extent - 1) / count + 1;
  std::vector<std::int64_t> cuts;
  for (std::int64_t cut = size; cut < extent; cut += size) cuts.push_back(cut);
  return split(x, cuts, axis);
}

std::vector<Tensor> unstack(const Tensor& x, std::int64_t axis) {
  std::vector<Tensor> parts(x.size(resolve_axis("unstack", axis, x.shape().size())));
  for (std::int64_t i = 0; i < std::ssize(parts); ++i) parts[i] = select(x, axis, i);
  return parts;
}

}  // namespace reel
