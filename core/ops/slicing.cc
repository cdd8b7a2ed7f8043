#include "reel/core/ops/slicing.h"

#include <algorithm>

#include "reel/core/dispatch/batching.h"
#include "reel/core/ops/composite.h"

namespace reel {
namespace internal {
namespace {

// Throws unless `count` positions, from attribute 1 on in steps of attribute 3, lie in `extent`.
void check_positions(const Call& call, std::int64_t count, std::int64_t extent) {
  const std::int64_t start = call.attributes.integer(1);
  const std::int64_t step = call.attributes.integer(3);
  if (step == 0) call.fail(ErrorKind::kInvalidArgument, "the step is 0");
  // Going backwards is going forwards from the other end.
  const std::int64_t skipped = step > 0 ? start : -1 - start;
  const bool inside =
      skipped >= 0 && skipped <= extent && count >= 0 &&
      (count == 0 || (skipped < extent && count - 1 <= std::abs((extent - 1 - skipped) / step)));
  if (!inside) {
    call.fail(ErrorKind::kShape, count, " positions from ", start, " in steps of ", step,
              " do not fit an axis of extent ", extent);
  }
}

// Attribute 2 of both ops is the extent of the result.
Types resized(const Call& call) {
  return {{call.dtype(0),
           with_extent(call.shape(0), call.attributes.integer(0), call.attributes.integer(2))}};
}

std::vector<AttributeSpec> slice_attributes(std::string_view length) {
  constexpr auto kInteger = AttributeSpec::kInteger;
  return {{"axis", kInteger}, {"start", kInteger}, {length, kInteger}, {"step", kInteger}};
}

}  // namespace

REEL_EARLY const Op kSlice({
    .name = "slice",
    .kind = OpKind::kView,
    .attributes = slice_attributes("count"),
    .linearity = Linearity::kJoint,
    .infer =
        [](const Call& call) {
          check_positions(call, call.attributes.integer(2), call.shape(0)[call.axis(0)]);
          return resized(call);
        },
    .view =
        [](const Attributes& a, const Layout& input, const Shape&) {
          return std::optional(
              input.sliced(a.integer(0), a.integer(1), a.integer(2), a.integer(3)));
        },
    .batch = batch_shifting_axes,
});

REEL_EARLY const Op kUnslice({
    .name = "unslice",
    .attributes = slice_attributes("extent"),
    .linearity = Linearity::kJoint,
    .infer =
        [](const Call& call) {
          check_positions(call, call.shape(0)[call.axis(0)], call.attributes.integer(2));
          return resized(call);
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
  const std::int64_t extent = x.size(axis);
  // How far a bound lies from the end at which the slice sets out.
  const auto distance = [&](std::int64_t bound) {
    const std::int64_t position = std::max(bound < 0 ? bound + extent : bound, std::int64_t{-1});
    return std::clamp<std::int64_t>(step < 0 ? extent - 1 - position : position, 0, extent);
  };
  const std::int64_t skipped = start ? distance(*start) : 0;
  const std::int64_t length = (stop ? distance(*stop) : extent) - skipped;
  const std::int64_t count = length > 0 && step != 0 ? std::abs((length - 1) / step) + 1 : 0;
  return apply(kSlice, {x}, {axis, step < 0 ? -1 - skipped : skipped, count, step});
}

Tensor select(const Tensor& x, std::int64_t axis, std::int64_t index) {
  axis = resolve_axis("select", axis, x.shape().size());
  if (index < -x.size(axis) || index >= x.size(axis)) {
    fail(ErrorKind::kIndex, "select: index ", index, " is out of range for axis ", axis, " of ",
         x.shape());
  }
  const std::int64_t step = index < 0 ? -1 : 1;
  return squeeze(apply(kSlice, {x}, {axis, index, std::int64_t{1}, step}), axis);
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

std::vector<Tensor> unstack(const Tensor& x, std::int64_t axis) {
  std::vector<Tensor> parts(x.size(resolve_axis("unstack", axis, x.shape().size())));
  for (std::int64_t i = 0; i < std::ssize(parts); ++i) parts[i] = select(x, axis, i);
  return parts;
}

}  // namespace reel
