#include "reel/autograd/rules/derivative.h"
#include "reel/core/ops.h"
#include "reel/core/ops/composite.h"

namespace reel::internal {
namespace {

// Of two ops that are each other's transposes. Their attributes differ only in the second, which is
// the extent of the result along the axis.
template <const Op& other>
Tensor opposite(const Entry& e, std::size_t /*i*/, const Tensor& d) {
  Attributes attributes = e.attributes();
  attributes[1] = e.input(0).size(attributes.integer(0));
  return apply(other, {d}, attributes);
}

Tensor sum_picks(const Entry& e, std::size_t /*i*/, const Tensor& d) {
  return apply(kScatterAdd, {d, e.input(1)}, {e.input(0).size(-2)});
}

// What was written over gets nothing, and nor does an update that a later one replaced.
Tensor undo_put(const Entry& e, std::size_t i, const Tensor& d) {
  const Tensor& indices = e.input(2);
  if (i == 0)
    return apply(kPut, {d, filled(kPut.name, e.input(1).shape(), 0, d), indices}, e.attributes());
  Tensor picks = apply(kTakeAlongAxis, {d, indices});
  if (e.attributes().flag(0)) return picks;
  const Tensor last = apply(kTakeAlongAxis, {last_turns(indices, d.size(-2)), indices});
  return where(last == turn_numbers(indices), picks, 0);
}

Tensor undo_transpose(const Entry& e, std::size_t /*i*/, const Tensor& d) {
  const Shape& axes = e.attributes().integers(0);
  Shape inverse = axes;
  for (std::int64_t axis = 0; axis < std::ssize(axes); ++axis) inverse[axes[axis]] = axis;
  return transpose(d, inverse);
}

Tensors split_concat(const Entry& e, const Mask& /*wanted*/, std::span<const Tensor> d) {
  const std::int64_t axis = e.attributes().integer(0);
  Tensors parts;
  std::int64_t start = 0;
  for (const Tensor& input : e.inputs()) {
    parts.push_back(slice(d[0], axis, start, start + input.size(axis)));
    start += input.size(axis);
  }
  return parts;
}

// Each gradient is made in the layout of its operand, so none needs transposing afterwards.
Tensor transpose_product(const Entry& e, std::size_t i, const Tensor& d) {
  const Tensor& a = e.input(0);
  const Tensor& b = e.input(1);
  const bool flip_a = e.attributes().flag(0);
  const bool flip_b = e.attributes().flag(1);
  if (i == 0)
    return cast(flip_a ? product(b, flip_b, d, true) : product(d, false, b, !flip_b), a.dtype());
  return cast(flip_b ? product(d, true, a, flip_a) : product(a, !flip_a, d, false), b.dtype());
}

// The three convolutions make x, the weight and y, each from the other two.
Tensor transpose_convolution(const Entry& e, std::size_t i, const Tensor& d) {
  const auto like_input = [&](const Op& op, const Tensor& a, const Tensor& b) {
    const std::int64_t first = &op == &kConvolutionWeight ? 0 : 1;
    Attributes attributes = e.attributes();
    attributes[0] = sub_shape(e.input(i).shape(), first, first + 2);
    return apply(op, {a, b}, attributes);
  };
  const Tensor& other = e.input(1 - i);
  if (e.op() == &kConvolutionWeight)
    return like_input(i == 0 ? kConvolutionTranspose : kConvolution, other, d);
  if (e.op() == &kConvolution)
    return i == 0 ? like_input(kConvolutionTranspose, d, other)
                  : like_input(kConvolutionWeight, other, d);
  return like_input(i == 0 ? kConvolution : kConvolutionWeight, d, other);
}

void add_linear_rules(DerivativeTable& table) {
  table[kReshape].transpose = [](const Entry& e, std::size_t, const Tensor& d) {
    return reshape(d, e.input(0).shape());
  };
  table[kBroadcastTo].transpose = [](const Entry& e, std::size_t, const Tensor& d) {
    return sum_to(d, e.input(0).shape());
  };
  table[kSum].transpose = [](const Entry& e, std::size_t, const Tensor& d) {
    const Shape& shape = e.input(0).shape();
    return broadcast_to(with_reduced_axes(d, shape, e.attributes().integers(0)), shape);
  };
  table[kTranspose].transpose = undo_transpose;
  table[kSlice].transpose = [](const Entry& e, std::size_t, const Tensor& d) {
    Attributes attributes = e.attributes();
    attributes.push_back(e.input(0).size(attributes.integer(0)));
    return apply(kUnslice, {d}, attributes);
  };
  table[kUnslice].transpose = [](const Entry& e, std::size_t, const Tensor& d) {
    return apply(kSlice, {d}, {e.attributes().begin(), e.attributes().end() - 1});
  };
  table[kWindows].transpose = opposite<kOverlapAdd>;
  table[kOverlapAdd].transpose = opposite<kWindows>;
  table[kConcat].pull_back = split_concat;
  table[kCumsum].transpose = [](const Entry&, std::size_t, const Tensor& d) {
    return flip(cumsum(flip(d, -1), -1), -1);
  };
  table[kTake].transpose = sum_picks;
  table[kTakeAlongAxis].transpose = sum_picks;
  table[kScatterAdd].transpose = [](const Entry& e, std::size_t, const Tensor& d) {
    return apply(kTakeAlongAxis, {d, e.input(1)});
  };
  table[kPut].transpose = undo_put;
  table[kPutAdd].transpose = [](const Entry& e, std::size_t i, const Tensor& d) {
    return i == 0 ? d : apply(kTakeAlongAxis, {d, e.input(2)});
  };
  table[kFft].transpose = [](const Entry& e, std::size_t, const Tensor& d) {
    return apply(kFft, {d}, {e.attributes()[0], !e.attributes().flag(1)});
  };
  table[kRfft].transpose = [](const Entry& e, std::size_t, const Tensor& d) {
    return apply(kIrfft, {d}, {e.attributes()[0], e.attributes()[1], e.input(0).size(-1)});
  };
  table[kIrfft].transpose = [](const Entry& e, std::size_t, const Tensor& d) {
    return apply(kRfft, {d}, {e.attributes()[0], e.attributes()[1]});
  };
  table[kMatmul].transpose = transpose_product;
  table[kQuantizedMatmul].transpose = [](const Entry& e, std::size_t, const Tensor& d) {
    return apply(kQuantizedMatmul, {d, e.input(1)},
                 {e.attributes()[0], !e.attributes().flag(1), /*may_round=*/false});
  };
  for (const Op* op : {&kConvolution, &kConvolutionTranspose, &kConvolutionWeight})
    table[*op].transpose = transpose_convolution;
}

REEL_AT_START void register_linear_rules() { register_rules(add_linear_rules); }

}  // namespace
}  // namespace reel::internal
