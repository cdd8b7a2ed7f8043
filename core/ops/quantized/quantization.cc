#include "reel/core/ops/quantized/quantization.h"

#include <ostream>

#include "reel/core/dispatch/batching.h"
#include "reel/core/ops/composite.h"
#include "reel/core/ops/linalg/product.h"
#include "reel/core/ops/quantized/block_format.h"

namespace reel {
namespace internal {
namespace {

Shape decoded_shape(const TensorType& blocks, const BlockFormat& format) {
  if (blocks.dtype != DType::kU8)
    fail(ErrorKind::kDTypeMismatch, format.name, " blocks are u8, not ", blocks.dtype);
  if (blocks.shape.empty() || blocks.shape.back() % format.bytes != 0) {
    fail(ErrorKind::kShape, "the last axis of ", blocks.shape, " does not hold whole ", format.name,
         " blocks, of ", format.bytes, " bytes each");
  }
  return with_extent(blocks.shape, blocks.shape.size() - 1,
                     blocks.shape.back() / format.bytes * format.weights);
}

Types infer_quantized_product(const Call& call) {
  const Shape& x = call.shape(0);
  const Shape weight = decoded_shape(call.type(1), block_format(call.attributes.integer(0)));
  const std::size_t inner = call.attributes.flag(1) ? 1 : 0;
  if (x.size() != 2 || weight.size() != 2 || x[1] != weight[inner])
    call.fail(ErrorKind::kShape, x, " does not suit a matrix of shape ", weight);
  return {{call.common_dtype(0, 1), {x[0], weight[1 - inner]}}};
}

// Against blocks that all the examples share, their rows are stacked into one matrix.
Tensors batch_quantized_product(const BatchCall& call) {
  if (call.varies(1)) return {};
  const Tensor rows =
      apply(call.op, {flatten(call.batch(0), 0, 1), call.examples[1]}, call.attributes);
  return {reshape(rows, call.batched(call.results[0].shape))};
}

Tensors decode_and_multiply(const Attributes& attributes, std::span<const Tensor> in) {
  const Tensor weight = cast(apply(kDequantize, {in[1]}, {attributes[0]}), in[0].dtype());
  return {product(in[0], false, weight, attributes.flag(1))};
}

// `x` is a matrix of f32 or f64.
Tensor times_transposed(const Tensor& x, const StoredTensor& weight, bool rounds) {
  if (weight.format) {
    return apply(kQuantizedMatmul, {x, weight.data},
                 {static_cast<std::int64_t>(*weight.format), /*transpose_b=*/true, rounds});
  }
  // A product reads a half weight as it is.
  const bool suits = wide_dtype(weight.data.dtype()) == x.dtype();
  return product(x, false, suits ? weight.data : cast(weight.data, x.dtype()), true);
}

}  // namespace

const BlockFormat& block_format(std::int64_t number) {
  const BlockFormat* format = find_block_format(number);
  if (format == nullptr) fail(ErrorKind::kInvalidArgument, "there is no quantised format ", number);
  return *format;
}

REEL_EARLY const Op kDequantize({
    .name = "dequantize",
    .attributes = {{"format", AttributeSpec::kInteger}},
    .infer = [](const Call& call) -> Types {
      return {{DType::kF32, decoded_shape(call.type(0), block_format(call.attributes.integer(0)))}};
    },
    .batch = batch_leading_axes,
});

REEL_EARLY const Op kQuantizedMatmul({
    .name = "quantized_matmul",
    .arity = 2,
    .attributes = {{"format", AttributeSpec::kInteger},
                   {"transpose_b", AttributeSpec::kFlag},
                   {"may_round", AttributeSpec::kFlag}},
    .domain = Domain::kFloats,
    .linearity = Linearity::kJoint,
    .infer = infer_quantized_product,
    .batch = batch_quantized_product,
    .decompose = decode_and_multiply,
    .terms =
        [](const Call& call) {
          return static_cast<double>(call.type(0).count()) *
                 static_cast<double>(infer_quantized_product(call)[0].shape[1]);
        },
});

}  // namespace internal

using namespace internal;

std::ostream& operator<<(std::ostream& out, Quantization format) {
  return out << block_format(format).name;
}

Shape StoredTensor::shape() const {
  return format ? decoded_shape(type_of(data), block_format(*format)) : data.shape();
}

Tensor dequantize(const StoredTensor& stored) {
  if (stored.format)
    return apply(kDequantize, {stored.data}, {static_cast<std::int64_t>(*stored.format)});
  check_domain("dequantize", Domain::kFloats, stored.data.dtype());
  return cast(stored.data, DType::kF32);
}

Tensor take_rows(const StoredTensor& table, const Tensor& indices) {
  if (table.data.rank() != 2)
    fail(ErrorKind::kShape, "take_rows: ", table.shape(), " is not a matrix");
  return dequantize(
      {take(table.data, from_the_start("take_rows", indices, kNegativeRow), 0), table.format});
}

Tensor linear(const Tensor& x, const StoredTensor& weight, const Tensor& bias,
              const StoredLinearOptions& options) {
  const Shape shape = weight.shape();
  if (x.rank() == 0 || shape.size() != 2 || x.size(-1) != shape[1]) {
    fail(ErrorKind::kShape, "linear: an input of shape ", x.shape(),
         " does not suit a weight [out,in] of shape ", shape);
  }
  if (bias.defined() && bias.shape() != Shape{shape[0]}) {
    fail(ErrorKind::kShape, "linear: a bias of shape ", bias.shape(),
         " does not suit a weight [out,in] of shape ", shape);
  }
  if (!weight.format) check_domain("linear", Domain::kFloats, weight.data.dtype());
  return of_floats("linear", x, [&](const Tensor& wide) {
    const Shape leading = sub_shape(x.shape(), 0, x.rank() - 1);
    Tensor result = times_transposed(reshape(wide, {element_count(leading), shape[1]}), weight,
                                     options.round_activations);
    if (bias.defined()) result += cast(bias, wide.dtype());
    return reshape(result, joined({leading, {shape[0]}}));
  });
}

}  // namespace reel
