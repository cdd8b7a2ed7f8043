// Operators that pick or place elements by position.

#include <cmath>

#include "reel/core/ops.h"
#include "reel/graph/onnx/import/operators.h"

namespace reel::internal::onnx {
namespace {

// An axis, other than the indexed one, along which the indices cover only part of `x`.
std::optional<std::int64_t> partial_axis(const Tensor& x, const Tensor& indices,
                                         std::int64_t indexed) {
  for (std::int64_t axis = 0; axis < x.rank(); ++axis) {
    if (indices.rank() != x.rank() || (axis != indexed && indices.size(axis) > x.size(axis)))
      refuse("indices of shape ", indices.shape(), " do not fit ", x.shape());
    if (axis != indexed && indices.size(axis) < x.size(axis)) return axis;
  }
  return std::nullopt;
}

Tensor gather_elements(NodeCall& call) {
  Tensor x = call[0];
  const Tensor indices = call[1];
  const std::int64_t axis = call.axis(0);
  while (const auto partial = partial_axis(x, indices, axis))
    x = slice(x, *partial, 0, indices.size(*partial));
  return take_along_axis(x, indices, axis);
}

Tensor place(NodeCall& call, const Tensor& x, const Tensor& indices, const Tensor& updates,
             std::int64_t axis) {
  return call.choice("reduction", {"none", "add"}) == "add" ? scatter_add(x, indices, updates, axis)
                                                            : scatter(x, indices, updates, axis);
}

Tensor scatter_elements(NodeCall& call, const Tensor& x) {
  const Tensor indices = call[1];
  if (call[2].shape() != indices.shape())
    refuse("the updates ", call[2].shape(), " and the indices ", indices.shape(),
           " differ in shape");
  const auto partial = partial_axis(x, indices, call.axis(0));
  if (!partial) return place(call, x, indices, call[2], call.axis(0));
  const std::vector<Tensor> halves = split(x, {indices.size(*partial)}, *partial);
  return concat({scatter_elements(call, halves[0]), halves[1]}, *partial);
}

// The form that GatherND and ScatterND share: `x` as a list of slices, and numbers into that list.
struct Slices {
  Slices(const Tensor& x, const Tensor& tuples, std::int64_t shared) {
    if (shared < 0 || shared >= tuples.rank() || tuples.size(-1) > x.rank() - shared ||
        sub_shape(x.shape(), 0, shared) != sub_shape(tuples.shape(), 0, shared)) {
      refuse("indices of shape ", tuples.shape(), " with ", shared, " batch axes do not fit ",
             x.shape());
    }
    const auto counting = [&](std::int64_t count) {
      return arange(count, DType::kI64, x.device());
    };
    const Shape batch = sub_shape(x.shape(), 0, shared);
    const Shape picks = sub_shape(tuples.shape(), 0, tuples.rank() - 1);
    numbers = reshape(counting(element_count(batch)),
                      joined({batch, repeated(picks.size() - shared, 1)}));
    const std::int64_t end = shared + tuples.size(-1);
    // Picking from a count checks an index, and resolves a negative one.
    for (std::int64_t axis = shared; axis < end; ++axis)
      numbers =
          numbers * x.size(axis) + take(counting(x.size(axis)), select(tuples, -1, axis - shared));
    numbers = broadcast_to(numbers, picks);
    shape = sub_shape(x.shape(), end, x.rank());
    list = reshape(x, joined({{element_count(sub_shape(x.shape(), 0, end))}, shape}));
  }

  Tensor list;
  Tensor numbers;
  Shape shape;  // Of one slice.
};

Tensor gather_nd(NodeCall& call) {
  const Slices slices(call[0], call[1], call.integer_or("batch_dims", 0));
  return take(slices.list, slices.numbers, 0);
}

Tensor scatter_nd(NodeCall& call) {
  const auto [list, numbers, shape] = Slices(call[0], call[1], 0);
  if (const Shape expected = joined({numbers.shape(), shape}); call[2].shape() != expected)
    refuse("the updates have shape ", call[2].shape(), ", expected ", expected);
  const Tensor updates = reshape(call[2], joined({{numbers.size()}, shape}));
  return reshape(place(call, list, reshape(numbers, {numbers.size()}), updates, 0),
                 call[0].shape());
}

// A label out of range has no position. From opset 11 on, a negative one counts from the end.
Tensor marked(NodeCall& call) {
  const Tensor positions = arange(std::trunc(call.number(1).real()), DType::kI64, call[0].device());
  Tensor labels = expand_dims(cast(call[0], DType::kI64), -1);
  if (call.opset() >= 11) labels = where(labels < 0, labels + positions.size(), labels);
  const Tensor values = reshape(call[2], {2});
  return moveaxis(where(labels == positions, values[1], values[0]), -1,
                  call.integer_or("axis", -1));
}

Tensor triangle(NodeCall& call) {
  const std::int64_t offset = call.has(1) ? call.integer(1) : 0;
  return call.flag("upper", true) ? triu(call[0], offset) : tril(call[0], offset);
}

}  // namespace

Operators indexing_operators() {
  return {
      {"Gather", 1, [](NodeCall& call) { return take(call[0], call[1], call.axis(0)); }},
      {"GatherElements", 11, gather_elements},
      {"GatherND", 11, gather_nd},
      {"OneHot", 9, marked},
      {"ScatterElements", 11, [](NodeCall& call) { return scatter_elements(call, call[0]); }},
      {"ScatterND", 11, scatter_nd},
      {"Trilu", 14, triangle},
  };
}

}  // namespace reel::internal::onnx
