#include "reel/core/ops/linalg/product.h"

#include <algorithm>
#include <iterator>

#include "reel/core/dispatch/batching.h"
#include "reel/core/ops/composite.h"

namespace reel {
namespace internal {
namespace {

Shape leading(const Shape& shape, std::size_t dropped) {
  return {shape.begin(), shape.end() - dropped};
}

Types infer_product(const Call& call) {
  Shape a = call.shape(0);
  Shape b = call.shape(1);
  if (a.size() < 2 || b.size() != a.size() || !std::equal(a.begin(), a.end() - 2, b.begin())) {
    call.fail(ErrorKind::kShape, a, " and ", b, " are not equal stacks of matrices");
  }
  const std::size_t rows = a.size() - 2;
  if (call.attributes.flag(0)) std::swap(a[rows], a.back());
  if (call.attributes.flag(1)) std::swap(b[rows], b.back());
  if (a.back() != b[rows]) {
    call.fail(ErrorKind::kShape, "inner sizes differ: ", a, " x ", b, " (", a.back(), " vs ",
              b[rows], ")");
  }
  a.back() = b.back();
  const bool is_mixed =
      call.dtype(0) == wide_dtype(call.dtype(1)) || call.dtype(1) == wide_dtype(call.dtype(0));
  return {{call.dtype(0) != call.dtype(1) && is_mixed ? DType::kF32 : call.common_dtype(0, 2), a}};
}

// All the rows of `x` against one matrix make a single product.
Tensor rows_times(const Tensor& x, const Tensor& matrix, bool transposed, const Tensor& bias = {}) {
  if (x.rank() == 2) {
    Tensor result = product(x, false, matrix, transposed);
    if (bias.defined()) result += bias;
    return result;
  }
  const Shape outer = leading(x.shape(), 1);
  const Tensor result =
      rows_times(reshape(x, {element_count(outer), x.size(-1)}), matrix, transposed, bias);
  return reshape(result, joined({outer, {result.size(1)}}));
}

// Against a matrix that all the examples share, theirs are stacked into one.
Tensors batch_product(const BatchCall& call) {
  const bool flip_a = call.attributes.flag(0);
  const bool flip_b = call.attributes.flag(1);
  if (call.results[0].shape.size() > 2 || (call.varies(0) && call.varies(1))) {
    return batch_leading_axes(call);
  }
  const auto rows_of = [&](std::size_t i, bool flip) {
    return flip ? transpose_last(call.batch(i)) : call.batch(i);
  };
  if (call.varies(0)) return {rows_times(rows_of(0, flip_a), call.examples[1], flip_b)};
  return {transpose_last(rows_times(rows_of(1, !flip_b), call.examples[0], !flip_a))};
}

// The axes of a tensor that `contracted` does not name.
Shape free_axes(const Tensor& x, const Shape& contracted) {
  Shape axes;
  std::ranges::set_difference(all_axes(x.shape().size()),
                              resolve_axes("tensordot", contracted, x.shape().size()),
                              std::back_inserter(axes));
  return axes;
}

Shape extents_along(const Tensor& x, const Shape& axes) {
  Shape extents;
  for (const std::int64_t axis : axes) extents.push_back(x.size(axis));
  return extents;
}

}  // namespace

REEL_EARLY const Op kMatmul({
    .name = "matmul",
    .arity = 2,
    .attributes = {{"transpose_a", AttributeSpec::kFlag}, {"transpose_b", AttributeSpec::kFlag}},
    .domain = Domain::kNumbers,
    .linearity = Linearity::kEach,
    .infer = infer_product,
    .batch = batch_product,
    .terms =
        [](const Call& call) {
          return static_cast<double>(call.type(0).count()) *
                 static_cast<double>(call.shape(1)[call.attributes.flag(1) ? -2 : -1]);
        },
});

DType product_dtype(std::string_view name, const Tensor& a, const Tensor& b) {
  check_same_dtype(name, a.dtype(), b.dtype());
  check_domain(name, Domain::kNumbers, a.dtype(), /*takes_complex=*/true);
  return a.dtype();
}

Tensor contract(const Tensor& a, const AxisRoles& of_a, const Tensor& b, const AxisRoles& of_b) {
  const Shape shared = extents_along(a, of_a.shared);
  const Shape rows = extents_along(a, of_a.free);
  const Shape columns = extents_along(b, of_b.free);
  const std::int64_t depth = element_count(extents_along(a, of_a.summed));
  const Tensor left = reshape(transpose(a, joined({of_a.shared, of_a.free, of_a.summed})),
                              joined({shared, {element_count(rows), depth}}));
  const Tensor right = reshape(transpose(b, joined({of_b.shared, of_b.summed, of_b.free})),
                               joined({shared, {depth, element_count(columns)}}));
  return reshape(of_a.summed.empty() ? left * right : product(left, false, right, false),
                 joined({shared, rows, columns}));
}

Tensor product(const Tensor& a, bool transpose_a, const Tensor& b, bool transpose_b) {
  return apply(kMatmul, {a, b}, {transpose_a, transpose_b});
}

}  // namespace internal

using namespace internal;

Tensor matmul(const Tensor& a, const Tensor& b) {
  if (a.rank() == 0 || b.rank() == 0) {
    fail(ErrorKind::kShape, "matmul: both need at least one axis: ", a.shape(), " x ", b.shape());
  }
  check_same_dtype("matmul", a.dtype(), b.dtype());
  const std::int64_t inner = b.size(b.rank() == 1 ? 0 : -2);
  if (a.size(-1) != inner) {
    fail(ErrorKind::kShape, "matmul: inner sizes differ: ", a.shape(), " x ", b.shape(), " (",
         a.size(-1), " vs ", inner, ")");
  }
  if (b.rank() == 1) return squeeze(matmul(a, expand_dims(b, 1)), -1);
  if (b.rank() == 2) return rows_times(a, b, /*transposed=*/false);
  if (a.rank() == 1) return squeeze(matmul(expand_dims(a, 0), b), -2);
  // As one product, so that the gradient of `a` is not stored once for each matrix of `b`.
  if (a.rank() == 2) return transpose_last(rows_times(transpose_last(b), a, /*transposed=*/true));

  const std::optional<Shape> batch = try_broadcast(leading(a.shape(), 2), leading(b.shape(), 2));
  if (!batch) {
    fail(ErrorKind::kNotBroadcastable, "matmul: cannot broadcast the leading axes of ", a.shape(),
         " and ", b.shape());
  }
  const auto stacked = [&](const Tensor& x) {
    return broadcast_to(x, joined({*batch, {x.size(-2), x.size(-1)}}));
  };
  return product(stacked(a), false, stacked(b), false);
}

Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias) {
  if (x.rank() == 0 || weight.rank() != 2 || x.size(-1) != weight.size(1)) {
    fail(ErrorKind::kShape, "linear: an input of shape ", x.shape(),
         " does not suit a weight [out,in] of shape ", weight.shape());
  }
  if (bias.defined() && bias.shape() != Shape{weight.size(0)}) {
    fail(ErrorKind::kShape, "linear: a bias of shape ", bias.shape(),
         " does not suit a weight [out,in] of shape ", weight.shape());
  }
  const DType dtype = product_dtype("linear", x, weight);
  if (bias.defined()) check_same_dtype("linear", dtype, bias.dtype());
  if (!is_half(dtype) || !bias.defined()) return rows_times(x, weight, /*transposed=*/true, bias);
  // Halves are rounded once, after the bias.
  return cast(rows_times(widened(x), weight, /*transposed=*/true, widened(bias)), dtype);
}

Tensor dot(const Tensor& a, const Tensor& b) {
  if (a.rank() == 0 || b.rank() == 0) return a * b;
  const std::int64_t axis = b.rank() == 1 ? 0 : -2;
  product_dtype("dot", a, b);
  if (a.size(-1) != b.size(axis)) {
    fail(ErrorKind::kShape, "dot: inner sizes differ: ", a.shape(), " and ", b.shape());
  }
  return tensordot(a, b, -1, axis);
}

Tensor outer(const Tensor& a, const Tensor& b) {
  check_same_dtype("outer", a.dtype(), b.dtype());
  return expand_dims(flatten(a), 1) * flatten(b);
}

Tensor tensordot(const Tensor& a, const Tensor& b, std::int64_t count) {
  if (count < 0 || count > std::min(a.rank(), b.rank())) {
    fail(ErrorKind::kShape, "tensordot: cannot sum over ", count, " axes of ", a.shape(), " and ",
         b.shape());
  }
  return tensordot(a, b, axes_from(a.rank() - count, a.rank()), all_axes(count));
}

Tensor tensordot(const Tensor& a, const Tensor& b, const Axes& axes_of_a, const Axes& axes_of_b) {
  product_dtype("tensordot", a, b);
  const auto roles = [](const Tensor& x, const Axes& axes) {
    const Shape summed(axes.begin(), axes.end());
    return AxisRoles{.free = free_axes(x, summed), .summed = summed};
  };
  const AxisRoles of_a = roles(a, axes_of_a);
  const AxisRoles of_b = roles(b, axes_of_b);
  if (extents_along(a, of_a.summed) != extents_along(b, of_b.summed)) {
    fail(ErrorKind::kShape, "tensordot: axes ", of_a.summed, " of ", a.shape(),
         " do not match axes ", of_b.summed, " of ", b.shape());
  }
  return contract(a, of_a, b, of_b);
}

}  // namespace reel
