#include "reel/core/ops/shaping.h"

#include <algorithm>

#include "reel/core/apply.h"
#include "reel/core/ops/reduction.h"
#include "reel/core/primitives.h"

namespace reel {
namespace internal {
namespace {

Shape permuted(const Shape& values, const Shape& axes) {
  Shape result;
  for (const std::int64_t axis : axes) result.push_back(values[axis]);
  return result;
}

// Throws unless `count` positions, from attribute 1 on in steps of attribute 3, lie in `extent`.
void check_positions(const Call& call, std::int64_t count, std::int64_t extent) {
  const std::int64_t start = call.attributes.integer(1);
  const std::int64_t step = call.attributes.integer(3);
  if (step < 1) call.fail(ErrorKind::kInvalidArgument, "the step is ", step, ", not positive");
  const bool inside = start >= 0 && start <= extent && count >= 0 &&
                      (count == 0 || (start < extent && count - 1 <= (extent - 1 - start) / step));
  if (!inside) {
    call.fail(ErrorKind::kShape, count, " positions from ", start, " in steps of ", step,
              " do not fit an axis of extent ", extent);
  }
}

Types with_extent(const Call& call, std::size_t axis, std::int64_t extent) {
  Types result = {call.type(0)};
  result[0].shape[axis] = extent;
  return result;
}

std::vector<AttributeSpec> slice_attributes(std::string_view length) {
  constexpr auto kInteger = AttributeSpec::kInteger;
  return {{"axis", kInteger}, {"start", kInteger}, {length, kInteger}, {"step", kInteger}};
}

}  // namespace

REEL_EARLY const Op kReshape({
    .name = "reshape",
    .kind = OpKind::kView,
    .attributes = {{"shape", AttributeSpec::kIntegers}},
    .infer = [](const Call& call) -> Types {
      const Shape& target = call.attributes.integers(0);
      auto shape = resolve_reshape(call.type(0).count(), target);
      if (!shape) {
        call.fail(ErrorKind::kShape, "cannot make ", target, " of the ", call.type(0).count(),
                  " elements of ", call.shape(0));
      }
      return {{call.dtype(0), *std::move(shape)}};
    },
    .view = [](const Attributes&, const Layout& input,
               const Shape& result) { return input.reshaped(result); },
});

REEL_EARLY const Op kBroadcastTo({
    .name = "broadcast_to",
    .kind = OpKind::kView,
    .attributes = {{"shape", AttributeSpec::kIntegers}},
    .infer = [](const Call& call) -> Types {
      const Shape& target = call.attributes.integers(0);
      if (!broadcasts_to(call.shape(0), target)) {
        call.fail(ErrorKind::kNotBroadcastable, "cannot broadcast ", call.shape(0), " to ", target);
      }
      return {{call.dtype(0), target}};
    },
    .view = [](const Attributes&, const Layout& input,
               const Shape& result) { return std::optional(input.broadcast(result)); },
});

REEL_EARLY const Op kTranspose({
    .name = "transpose",
    .kind = OpKind::kView,
    .attributes = {{"axes", AttributeSpec::kIntegers}},
    .infer = [](const Call& call) -> Types {
      const Shape& axes = call.attributes.integers(0);
      Shape sorted = axes;
      std::ranges::sort(sorted);
      if (sorted != all_axes(call.shape(0).size())) {
        call.fail(ErrorKind::kShape, axes, " is not an order of the axes of ", call.shape(0));
      }
      return {{call.dtype(0), permuted(call.shape(0), axes)}};
    },
    .view =
        [](const Attributes& attributes, const Layout& input, const Shape& result) {
          const Strides strides = permuted(input.strides, attributes.integers(0));
          return std::optional(Layout{{input.dtype, result}, strides, input.offset});
        },
});

REEL_EARLY const Op kSlice({
    .name = "slice",
    .kind = OpKind::kView,
    .attributes = slice_attributes("count"),
    .infer =
        [](const Call& call) {
          check_positions(call, call.attributes.integer(2), call.shape(0)[call.axis(0)]);
          return with_extent(call, call.axis(0), call.attributes.integer(2));
        },
    .view =
        [](const Attributes& a, const Layout& input, const Shape&) {
          return std::optional(
              input.sliced(a.integer(0), a.integer(1), a.integer(2), a.integer(3)));
        },
});

REEL_EARLY const Op kUnslice({
    .name = "unslice",
    .attributes = slice_attributes("extent"),
    .infer =
        [](const Call& call) {
          check_positions(call, call.shape(0)[call.axis(0)], call.attributes.integer(2));
          return with_extent(call, call.axis(0), call.attributes.integer(2));
        },
});

REEL_EARLY const Op kConcat({
    .name = "concat",
    .arity = OpSpec::kVariadic,
    .attributes = {{"axis", AttributeSpec::kInteger}},
    .infer =
        [](const Call& call) {
          call.common_dtype();
          const std::size_t axis = call.axis(0);
          Shape expected = call.shape(0);
          std::int64_t extent = 0;
          for (const TensorType* part : call.inputs) {
            if (axis < part->shape.size()) expected[axis] = part->shape[axis];
            if (part->shape != expected) {
              call.fail(ErrorKind::kShape, "shapes ", call.shape(0), " and ", part->shape,
                        " may differ only along axis ", axis);
            }
            if (__builtin_add_overflow(extent, expected[axis], &extent)) {
              call.fail(ErrorKind::kShape, "the result is too large");
            }
          }
          return with_extent(call, axis, extent);
        },
});

REEL_EARLY const Op kStopGradient({
    .name = "stop_gradient",
    .kind = OpKind::kView,
    .infer = [](const Call& call) -> Types { return {call.type(0)}; },
    .view = [](const Attributes&, const Layout& input,
               const Shape&) { return std::optional(input); },
    .stops_gradient = true,
});

}  // namespace internal

using namespace internal;

Tensor reshape(const Tensor& x, const Shape& shape) {
  return x.shape() == shape ? x : apply(kReshape, {x}, {shape});
}

Tensor flatten(const Tensor& x, std::int64_t first, std::int64_t last) {
  return reshape(x, flatten_shape(x.shape(), first, last));
}

Tensor expand_dims(const Tensor& x, std::int64_t axis) {
  Shape shape = x.shape();
  shape.insert(shape.begin() + resolve_axis("expand_dims", axis, shape.size() + 1), 1);
  return reshape(x, shape);
}

Tensor squeeze(const Tensor& x) {
  Shape shape;
  std::ranges::remove_copy(x.shape(), std::back_inserter(shape), 1);
  return reshape(x, shape);
}

Tensor squeeze(const Tensor& x, const Axes& axes) {
  const Shape dropped = resolve_axes("squeeze", axes, x.shape().size());
  for (const std::int64_t axis : dropped) {
    if (x.size(axis) != 1) {
      fail(ErrorKind::kShape, "squeeze: axis ", axis, " of ", x.shape(), " does not have extent 1");
    }
  }
  return reshape(x, reduced_shape(x.shape(), dropped, /*keepdims=*/false));
}

Tensor transpose(const Tensor& x) {
  Shape order = all_axes(x.shape().size());
  std::ranges::reverse(order);
  return transpose(x, order);
}

Tensor transpose(const Tensor& x, const Axes& axes) {
  Shape order;
  for (const std::int64_t axis : axes)
    order.push_back(resolve_axis("transpose", axis, x.shape().size()));
  return order == all_axes(x.shape().size()) ? x : apply(kTranspose, {x}, {order});
}

Tensor swapaxes(const Tensor& x, std::int64_t first, std::int64_t second) {
  Shape order = all_axes(x.shape().size());
  std::swap(order[resolve_axis("swapaxes", first, order.size())],
            order[resolve_axis("swapaxes", second, order.size())]);
  return transpose(x, order);
}

Tensor transpose_last(const Tensor& x) {
  if (x.rank() < 2)
    fail(ErrorKind::kShape, "transpose_last: ", x.shape(), " has fewer than two axes");
  return swapaxes(x, -2, -1);
}

Tensor broadcast_to(const Tensor& x, const Shape& shape) {
  return x.shape() == shape ? x : apply(kBroadcastTo, {x}, {shape});
}

Tensor slice(const Tensor& x, std::int64_t axis, std::int64_t start, std::int64_t stop,
             std::int64_t step) {
  axis = resolve_axis("slice", axis, x.shape().size());
  const std::int64_t extent = x.size(axis);
  const auto clipped = [&](std::int64_t bound) {
    return std::clamp<std::int64_t>(bound < 0 ? bound + extent : bound, 0, extent);
  };
  const std::int64_t length = clipped(stop) - clipped(start);
  const std::int64_t count = length > 0 && step > 0 ? (length - 1) / step + 1 : 0;
  return apply(kSlice, {x}, {axis, clipped(start), count, step});
}

Tensor concat(const std::vector<Tensor>& parts, std::int64_t axis) {
  if (!parts.empty()) axis = resolve_axis("concat", axis, parts[0].shape().size());
  return apply_all(kConcat, parts, {axis}).front();
}

Tensor stack(const std::vector<Tensor>& parts, std::int64_t axis) {
  if (parts.empty()) fail(ErrorKind::kInvalidArgument, "stack: needs at least one input");
  axis = resolve_axis("stack", axis, parts[0].shape().size() + 1);
  std::vector<Tensor> layers;
  layers.reserve(parts.size());
  for (const Tensor& part : parts) {
    if (part.shape() != parts[0].shape()) {
      fail(ErrorKind::kShape, "stack: shapes differ: ", parts[0].shape(), " and ", part.shape());
    }
    layers.push_back(expand_dims(part, axis));
  }
  return concat(layers, axis);
}

Tensor contiguous(const Tensor& x) { return data_of(x).layout.is_dense() ? x : apply(kCopy, {x}); }

Tensor stop_gradient(const Tensor& x) { return apply(kStopGradient, {x}); }

}  // namespace reel
