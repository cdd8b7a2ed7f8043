#include "reel/core/ops/product.h"

#include <algorithm>

#include "reel/core/apply.h"
#include "reel/core/ops/arithmetic.h"
#include "reel/core/ops/shaping.h"
#include "reel/core/primitives.h"

namespace reel {
namespace internal {
namespace {

Shape leading(const Shape& shape, std::size_t dropped) {
  return {shape.begin(), shape.end() - dropped};
}

Shape followed_by(Shape shape, std::initializer_list<std::int64_t> extents) {
  shape.append(extents.begin(), extents.end());
  return shape;
}

Types infer_product(const Call& call) {
  Shape a = call.shape(0);
  Shape b = call.shape(1);
  if (a.size() < 2 || b.size() < 2 || leading(a, 2) != leading(b, 2)) {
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
  if (call.inputs.size() > 2 && !is_row_addend(call.shape(2), a)) {
    call.fail(ErrorKind::kNotBroadcastable, "cannot add rows of shape ", call.shape(2), " to ", a);
  }
  return {{call.common_dtype(), a}};
}

OpSpec product_spec(std::string_view name, int arity, decltype(OpSpec::decompose) decompose) {
  return {
      .name = name,
      .arity = arity,
      .attributes = {{"transpose_a", AttributeSpec::kFlag}, {"transpose_b", AttributeSpec::kFlag}},
      .domain = Domain::kNumbers,
      .infer = infer_product,
      .decompose = decompose};
}

// All the rows of `x` against one matrix make a single product.
Tensor rows_times(const Tensor& x, const Tensor& matrix, bool transposed, const Tensor& bias = {}) {
  const Shape outer = leading(x.shape(), 1);
  const Tensor rows = reshape(x, {element_count(outer), x.size(-1)});
  Tensor result = product(rows, false, matrix, transposed);
  if (bias.defined()) result += bias;
  return reshape(result, followed_by(outer, {result.size(1)}));
}

}  // namespace

REEL_EARLY const Op kMatmul(product_spec("matmul", 2, nullptr));
REEL_EARLY const Op kMatmulAdd(product_spec(
    "matmul_add", 3, [](const Attributes& flags, std::span<const Tensor> in) -> Tensors {
      return {product(in[0], flags.flag(0), in[1], flags.flag(1)) + in[2]};
    }));

bool is_row_addend(const Shape& addend, const Shape& result) {
  return !addend.empty() && addend.back() == result.back() && broadcasts_to(addend, result);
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
  const std::int64_t inner = b.size(b.rank() == 1 ? 0 : -2);
  if (a.size(-1) != inner) {
    fail(ErrorKind::kShape, "matmul: inner sizes differ: ", a.shape(), " x ", b.shape(), " (",
         a.size(-1), " vs ", inner, ")");
  }
  if (b.rank() == 1) return squeeze(matmul(a, expand_dims(b, 1)), -1);
  if (b.rank() == 2) return rows_times(a, b, /*transposed=*/false);
  if (a.rank() == 1) return squeeze(matmul(expand_dims(a, 0), b), -2);

  const std::optional<Shape> batch = try_broadcast(leading(a.shape(), 2), leading(b.shape(), 2));
  if (!batch) {
    fail(ErrorKind::kNotBroadcastable, "matmul: cannot broadcast the leading axes of ", a.shape(),
         " and ", b.shape());
  }
  const auto stacked = [&](const Tensor& x) {
    return broadcast_to(x, followed_by(*batch, {x.size(-2), x.size(-1)}));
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
  return rows_times(x, weight, /*transposed=*/true, bias);
}

}  // namespace reel
