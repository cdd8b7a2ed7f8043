#include "reel/core/ops/shaping.h"

#include <algorithm>

#include "reel/core/dispatch/batching.h"
#include "reel/core/ops/composite.h"

namespace reel {
namespace internal {
namespace {

Shape permuted(const Shape& values, const Shape& axes) {
  Shape result;
  for (const std::int64_t axis : axes) result.push_back(values[axis]);
  return result;
}

// The rule of a view whose attribute is its result's shape.
Tensors batch_to_shape(const BatchCall& call) {
  const Shape& shape = call.results[0].shape;
  Tensor x = call.batch(0);
  if (&call.op == &kBroadcastTo) {
    const Shape& own = call.examples[0].shape();
    x = reshape(x, call.batched(joined({repeated(shape.size() - own.size(), 1), own})));
  }
  return {apply(call.op, {x}, {call.batched(shape)})};
}

}  // namespace

REEL_EARLY const Op kReshape({
    .name = "reshape",
    .kind = OpKind::kView,
    .attributes = {{"shape", AttributeSpec::kIntegers}},
    .linearity = Linearity::kJoint,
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
    .batch = batch_to_shape,
});

REEL_EARLY const Op kBroadcastTo({
    .name = "broadcast_to",
    .kind = OpKind::kView,
    .attributes = {{"shape", AttributeSpec::kIntegers}},
    .linearity = Linearity::kJoint,
    .infer = [](const Call& call) -> Types {
      const Shape& target = call.attributes.integers(0);
      if (!broadcasts_to(call.shape(0), target)) {
        call.fail(ErrorKind::kNotBroadcastable, "cannot broadcast ", call.shape(0), " to ", target);
      }
      return {{call.dtype(0), target}};
    },
    .view = [](const Attributes&, const Layout& input,
               const Shape& result) { return std::optional(input.broadcast(result)); },
    .batch = batch_to_shape,
});

REEL_EARLY const Op kTranspose({
    .name = "transpose",
    .kind = OpKind::kView,
    .attributes = {{"axes", AttributeSpec::kIntegers}},
    .linearity = Linearity::kJoint,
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
        [](const Attributes& attributes, const Layout& input, const Shape& /*result*/) {
          return std::optional(input.transposed(attributes.integers(0)));
        },
    .batch = [](const BatchCall& call) -> Tensors {
      Shape axes = {0};
      for (const std::int64_t axis : call.attributes.integers(0)) axes.push_back(axis + 1);
      return {transpose(call.batch(0), axes)};
    },
});

REEL_EARLY const Op kStopGradient({
    .name = "stop_gradient",
    .kind = OpKind::kView,
    .infer = [](const Call& call) -> Types { return {call.type(0)}; },
    .view = [](const Attributes&, const Layout& input,
               const Shape&) { return std::optional(input); },
    .batch = batch_leading_axes,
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

Tensor moveaxis(const Tensor& x, std::int64_t source, std::int64_t destination) {
  source = resolve_axis("moveaxis", source, x.shape().size());
  destination = resolve_axis("moveaxis", destination, x.shape().size());
  Shape order = all_axes(x.shape().size());
  order.erase(order.begin() + source);
  order.insert(order.begin() + destination, source);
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

Tensor contiguous(const Tensor& x) { return data_of(x).layout.is_dense() ? x : apply(kCopy, {x}); }

Tensor stop_gradient(const Tensor& x) { return apply(kStopGradient, {x}); }

void internal::check_rank(const Shape& shape, std::size_t rank) {
  if (shape.size() != rank)
    fail(ErrorKind::kShape, "shape_of: the shape is ", shape, ", expected ", rank, " axes");
}

std::vector<Tensor> meshgrid(const std::vector<Tensor>& vectors, Indexing indexing) {
  Shape grid;
  for (const Tensor& vector : vectors) {
    if (vector.rank() > 1)
      fail(ErrorKind::kShape, "meshgrid: takes vectors, not a tensor of shape ", vector.shape());
    grid.push_back(vector.size());
  }
  std::vector<Tensor> all;
  for (std::size_t i = 0; i < vectors.size(); ++i) {
    const Shape along = with_extent(repeated(grid.size(), 1), i, grid[i]);
    all.push_back(broadcast_to(reshape(vectors[i], along), grid));
    if (indexing == Indexing::kXY && grid.size() > 1) all.back() = swapaxes(all.back(), 0, 1);
  }
  return all;
}

}  // namespace reel
