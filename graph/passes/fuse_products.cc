#include <algorithm>

#include "reel/core/dispatch/apply.h"
#include "reel/core/ir/primitives.h"
#include "reel/core/ops/linalg/product.h"
#include "reel/graph/fused/adamw.h"
#include "reel/graph/fused/matmul_add.h"
#include "reel/graph/passes/passes.h"
#include "reel/graph/passes/rewriter.h"

namespace reel::internal {
namespace {

bool is_mixed(const Function& graph, const Node& product) {
  return graph.type(product.inputs[0]).dtype != graph.type(product.inputs[1]).dtype;
}

bool is_outer_product(const Function& graph, const Node& product) {
  const Shape& a = graph.shape(product.inputs[0]);
  // Elementwise ops take no halves, though a device's products may.
  return !is_mixed(graph, product) && !is_half(graph.type(product.results[0]).dtype) &&
         a[a.size() - (product.attributes.flag(0) ? 2 : 1)] == 1;
}

// The operands of an outer product, as a column and a row that broadcast to its shape.
ValueIds outer_factors(Rewriter& rewriter, const Node& product) {
  Shape column = rewriter.graph().shape(product.results[0]);
  Shape row = column;
  column.back() = 1;
  row[row.size() - 2] = 1;
  return {rewriter.reshape(product.inputs[0], column), rewriter.reshape(product.inputs[1], row)};
}

// A convolution whose windows are its pixels is a product of matrices, and so are its gradients.
ValueIds multiply_pixels(Rewriter& rewriter, Node& node) {
  const bool is_of_weight = node.op == &kConvolutionWeight;
  if (node.op != &kConvolution && node.op != &kConvolutionTranspose && !is_of_weight) return {};
  const Function& graph = rewriter.graph();
  const Shape result = graph.shape(node.results[0]);
  const Shape& second = graph.shape(node.inputs[1]);
  const auto are_all = [](const Shape& values, std::int64_t value) {
    return std::ranges::count(values, value) == std::ssize(values);
  };
  if (!are_all(sub_shape(is_of_weight ? result : second, 0, 2), 1) ||
      !are_all(node.attributes.integers(1), 1) || !are_all(node.attributes.integers(2), 0) ||
      node.attributes.integer(4) != 1 ||
      sub_shape(graph.shape(node.inputs[0]), 0, 3) !=
          sub_shape(is_of_weight ? second : result, 0, 3))
    return {};
  ValueIds matrices;
  for (const ValueId input : node.inputs) {
    const Shape shape = graph.shape(input);
    matrices.push_back(rewriter.reshape(input, {element_count(sub_shape(shape, 0, 3)), shape[3]}));
  }
  return {rewriter.reshape(
      rewriter.emit(kMatmul, matrices, {is_of_weight, node.op == &kConvolutionTranspose}), result)};
}

// The transpose of a b is (b's transpose) (a's transpose), which comes out dense.
ValueIds fold_transpose(Rewriter& rewriter, Node& node) {
  if (node.op != &kTranspose) return {};
  const auto product = rewriter.private_producer(node.inputs[0], kMatmul);
  if (!product || is_mixed(rewriter.graph(), *product)) return {};
  Shape swapped = all_axes(node.attributes.integers(0).size());
  std::swap(swapped.back(), swapped[swapped.size() - 2]);
  if (node.attributes.integers(0) != swapped) return {};
  return {rewriter.emit(kMatmul, {product->inputs[1], product->inputs[0]},
                        {!product->attributes.flag(1), !product->attributes.flag(0)})};
}

// A device may read the second operand as a half type. A product of one column is the transpose of
// one whose operands have changed places.
ValueIds read_halves(Rewriter& rewriter, Node& node) {
  if (node.op != &kMatmul) return {};
  const Function& graph = rewriter.graph();
  const Shape shape = graph.shape(node.results[0]);
  const bool swaps = shape.back() == 1;
  const auto widening = rewriter.producer(node.inputs[swaps ? 0 : 1], kCast);
  if (!widening || !is_half(graph.type(widening->inputs[0]).dtype) ||
      graph.type(node.results[0]).dtype != DType::kF32)
    return {};
  ValueId other = node.inputs[swaps ? 1 : 0];
  if (is_half(graph.type(other).dtype)) other = rewriter.emit(kCast, {other}, {DType::kF32});
  const ValueIds inputs = {other, widening->inputs[0]};
  const Attributes flags =
      swaps ? Attributes{!node.attributes.flag(1), !node.attributes.flag(0)} : node.attributes;
  if (!runs_in_plans({kMatmul, flags, graph.types_of(inputs)}, graph.values[inputs[0]].device))
    return {};
  return {rewriter.reshape(rewriter.emit(kMatmul, inputs, flags), shape)};
}

// The largest magnitude in `value`, which for an outer product follows from those of its factors.
ValueId largest_magnitude(Rewriter& rewriter, ValueId value) {
  if (const auto view = rewriter.producer(value, kReshape))
    return largest_magnitude(rewriter, view->inputs[0]);
  const std::size_t rank = rewriter.graph().shape(value).size();
  const auto product = rewriter.producer(value, kMatmul);
  if (product && rank == 2 && is_outer_product(rewriter.graph(), *product)) {
    return rewriter.emit(kMultiply, {largest_magnitude(rewriter, product->inputs[0]),
                                     largest_magnitude(rewriter, product->inputs[1])});
  }
  return rewriter.emit(kMax, {rewriter.emit(kAbs, {value})}, {all_axes(rank), false});
}

// `value`, with `largest_magnitude` for each `max(abs(x))` that it is a reshape or a join of.
ValueId from_factors(Rewriter& rewriter, ValueId value) {
  for (const Op* op : {&kConcat, &kReshape}) {
    const auto node = rewriter.producer(value, *op);
    if (!node) continue;
    ValueIds inputs;
    for (const ValueId input : node->inputs) inputs.push_back(from_factors(rewriter, input));
    return inputs == node->inputs ? value : rewriter.emit(*op, inputs, node->attributes);
  }
  const TensorType type = rewriter.graph().type(value);
  const auto largest = rewriter.producer(value, kMax);
  const auto size = largest ? rewriter.producer(largest->inputs[0], kAbs) : std::nullopt;
  if (!size || !type.shape.empty() || !is_floating(type.dtype)) return value;
  return largest_magnitude(rewriter, size->inputs[0]);
}

// An optimizer checks that each gradient's `max(abs(x))` is less than a limit, and this keeps a
// gradient from being stored for the check alone. Where the factors give infinity the product may
// have NaN, and the comparison is false for both.
ValueIds check_factors(Rewriter& rewriter, Node& node) {
  if (node.op == &kLess) node.inputs[0] = from_factors(rewriter, node.inputs[0]);
  return {};
}

ValueIds fold_into_update(Rewriter& rewriter, Node& node) {
  if (node.op != &kAdamW) return {};
  const auto product = rewriter.private_producer(node.inputs[AdamWInput::kGradient], kMatmul);
  if (product && rewriter.graph().shape(product->results[0]).size() == 2 &&
      is_outer_product(rewriter.graph(), *product)) {
    const ValueIds factors = outer_factors(rewriter, *product);
    node.op = &kAdamWOuter;
    node.inputs.pop_back();
    node.inputs.append(factors.begin(), factors.end());
  }
  return {};
}

// Any other outer product is elementwise, and so can join the loop that reads it. In a batch of
// small ones, that loop's rows would be too short for vectors.
ValueIds broadcast_outer_product(Rewriter& rewriter, Node& node) {
  if (node.op != &kMatmul || !is_outer_product(rewriter.graph(), node)) return {};
  const Shape& shape = rewriter.graph().shape(node.results[0]);
  if (shape.size() > 2 && std::max(shape[-2], shape[-1]) <= kSmallSide) return {};
  return {rewriter.emit(kMultiply, outer_factors(rewriter, node))};
}

ValueIds fold_addend(Rewriter& rewriter, Node& node) {
  if (node.op != &kAdd) return {};
  for (const std::size_t side : {0, 1}) {
    const auto product = rewriter.private_producer(node.inputs[side], kMatmul);
    const Function& graph = rewriter.graph();
    if (!product ||
        !is_row_addend(graph.shape(node.inputs[1 - side]), graph.shape(node.inputs[side])))
      continue;
    return {rewriter.emit(kMatmulAdd,
                          {product->inputs[0], product->inputs[1], node.inputs[1 - side]},
                          product->attributes)};
  }
  return {};
}

}  // namespace

void fuse_products(Function& graph) {
  Rewriter::run(graph, multiply_pixels);
  Rewriter::run(graph, fold_transpose);
  Rewriter::run(graph, check_factors);
  share_expressions(graph);
  for (const auto rule : {fold_into_update, broadcast_outer_product, read_halves, fold_addend})
    Rewriter::run(graph, rule);
}

}  // namespace reel::internal
