#include "reel/core/ops/indexing.h"

#include "reel/core/dispatch/batching.h"
#include "reel/core/ops/composite.h"

namespace reel {
namespace internal {
namespace {

void check_index_dtype(std::string_view name, DType dtype) {
  if (!is_integer(dtype))
    fail(ErrorKind::kDTypeMismatch, name, ": indices are integers, not ", dtype);
}

// The first input's shape with `extent` rows, once the indices are seen to suit it.
Types with_rows(const Call& call, std::int64_t index_rows, std::int64_t extent) {
  const Shape& shape = call.shape(0);
  check_index_dtype(call.op.name, call.dtype(1));
  const std::int64_t rows = std::ssize(shape) - 2;
  Shape expected = with_extent(shape, rows, index_rows);
  if (call.shape(1).back() == 1 || &call.op == &kTake) expected.back() = 1;
  call.expect_shape(1, "index tensor", expected);
  return {{call.common_dtype(0, 1), with_extent(shape, rows, extent)}};
}

std::int64_t rows_of(const Call& call, std::size_t i) {
  const Shape& shape = call.shape(i);
  if (shape.size() < 2) call.fail(ErrorKind::kShape, shape, " has fewer than two axes");
  return shape[shape.size() - 2];
}

// From a tensor that the examples share, their picks are made as one list. So its gradient is
// never stored once for each of them.
Tensors batch_picks(const BatchCall& call) {
  if (call.varies(0)) return batch_leading_axes(call);
  const Tensor indices = moveaxis(call.batch(1), 0, -3);
  const Tensor picks = apply(call.op, {call.examples[0], flatten(indices, -3, -2)});
  const Shape shape = with_extent(indices.shape(), indices.rank() - 1, picks.size(-1));
  return {moveaxis(reshape(picks, shape), -3, 0)};
}

OpSpec picking(std::string_view name) {
  return {.name = name,
          .arity = 2,
          .linearity = Linearity::kJoint,
          .infer =
              [](const Call& call) {
                rows_of(call, 0);
                return with_rows(call, rows_of(call, 1), rows_of(call, 1));
              },
          .batch = batch_picks,
          .moves_elements = true,
          .can_fail = true};
}

OpSpec placing(std::string_view name, Domain domain) {
  return {.name = name,
          .arity = 2,
          .attributes = {{"extent", AttributeSpec::kInteger}},
          .domain = domain,
          .linearity = Linearity::kJoint,
          .infer =
              [](const Call& call) {
                rows_of(call, 1);
                return with_rows(call, rows_of(call, 0), call.attributes.integer(0));
              },
          .batch = batch_leading_axes,
          .can_fail = true};
}

// Each place looks up which update was the last to name it, and takes that one.
Tensors put_formula(const Attributes& /*attributes*/, std::span<const Tensor> in) {
  const Tensor last = last_turns(in[2], in[0].size(-2));
  const Tensor none = filled("scatter", with_extent(in[0].shape(), in[0].rank() - 2, 1), 0, in[0]);
  return {where(last > 0, apply(kTakeAlongAxis, {concat({none, in[1]}, -2), last}), in[0])};
}

// The primitives' form: the axes after `axis` merged into one.
Tensor as_rows(const Tensor& x, std::int64_t axis) {
  const Shape& shape = x.shape();
  return reshape(x, joined({sub_shape(shape, 0, axis + 1),
                            {element_count(sub_shape(shape, axis + 1, x.rank()))}}));
}

// Indices for a tensor of `shape`, in that form. They stay a column if they move whole rows.
Tensor as_index_rows(const Tensor& indices, const Shape& shape, std::int64_t axis) {
  const Shape inner = sub_shape(indices.shape(), axis + 1, indices.rank());
  const Shape all =
      joined({sub_shape(shape, 0, axis),
              {indices.size(axis)},
              element_count(inner) == 1 ? inner : sub_shape(shape, axis + 1, std::ssize(shape))});
  return as_rows(broadcast_to(indices, all), axis);
}

// The shape of `x` and `indices` broadcast together outside `axis`, with the extent of `x` on it.
Shape common_shape(std::string_view name, const Tensor& x, const Tensor& indices,
                   std::int64_t axis) {
  check_index_dtype(name, indices.dtype());
  if (indices.rank() != x.rank()) {
    fail(ErrorKind::kShape, name, ": the tensor ", x.shape(), " and the indices ", indices.shape(),
         " differ in rank");
  }
  const auto common = try_broadcast(x.shape(), with_extent(indices.shape(), axis, 1));
  if (!common) {
    fail(ErrorKind::kNotBroadcastable, name, ": cannot broadcast ", x.shape(), " with ",
         indices.shape(), " outside axis ", axis);
  }
  return *common;
}

// A list of positions as indices along `axis` of a tensor of this rank.
Tensor along(const Tensor& list, std::int64_t axis, std::int64_t rank) {
  return reshape(list, with_extent(repeated(rank, 1), axis, list.size()));
}

// The arguments of a scatter, checked and in the primitives' form.
struct Placement {
  Placement(std::string_view name, const Tensor& x, const Tensor& given,
            const TensorOrScalar& values, std::int64_t axis) {
    axis = resolve_axis(name, axis, x.shape().size());
    const Tensor positions = given.rank() == 1 ? along(given, axis, x.rank()) : given;
    const Tensor source = as_tensor(name, values, dtype_of_pair(name, x, values), x);
    const bool fits = common_shape(name, x, positions, axis) == x.shape();
    const Shape picked = with_extent(x.shape(), axis, positions.size(axis));
    if (!fits || !broadcasts_to(source.shape(), picked)) {
      fail(ErrorKind::kNotBroadcastable, name, ": updates of shape ", source.shape(),
           " at indices of shape ", given.shape(), " do not fit axis ", axis, " of ", x.shape());
    }
    target = as_rows(x, axis);
    indices = as_index_rows(positions, x.shape(), axis);
    updates = as_rows(broadcast_to(source, picked), axis);
  }

  Tensor target;
  Tensor indices;
  Tensor updates;
};

// The `count` positions from `start` on. They are out of range unless all of them fit the axis.
Tensor positions_from(std::string_view name, const Tensor& x, std::int64_t axis,
                      const Tensor& start, std::int64_t count) {
  const std::int64_t extent = x.size(axis);
  check_index_dtype(name, start.dtype());
  if (start.rank() != 0)
    fail(ErrorKind::kShape, name, ": the start has shape ", start.shape(), ", expected []");
  if (count < 0 || count > extent) {
    fail(ErrorKind::kShape, name, ": ", count, " positions do not fit axis ", axis, " of ",
         x.shape());
  }
  // Not every device has i64.
  const bool is_long = item_size(start.dtype()) > 4 || extent > 1 << 30;
  const Tensor given = cast(start.is<std::uint32_t>() ? minimum(start, (1U << 31) - 1) : start,
                            is_long ? DType::kI64 : DType::kI32);
  const Tensor first = where(given < 0, given + extent, given);
  return where((first >= 0) & (first <= extent - count),
               first + arange(count, first.dtype(), first.device()), kOutsideSlice);
}

}  // namespace

OpSpec putting(std::string_view name) {
  return {.name = name,
          .arity = 3,
          .linearity = Linearity::kJoint,
          .infer = [](const Call& call) -> Types {
            const Attributes extent = {rows_of(call, 0)};
            call.expect_shape(0, "target",
                              kScatterAdd.result_types(extent, call.inputs.subspan(1))[0].shape);
            return {{call.common_dtype(0, 2), call.shape(0)}};
          },
          .batch = batch_leading_axes,
          .can_fail = true};
}

Tensor from_the_start(std::string_view name, const Tensor& indices, std::int32_t if_negative) {
  check_index_dtype(name, indices.dtype());
  if (indices.is<std::uint32_t>()) return indices;
  const Tensor wide = indices.is<std::int64_t>() ? indices : cast(indices, DType::kI32);
  return where(wide < 0, if_negative, wide);
}

Tensor turn_numbers(const Tensor& indices) {
  return expand_dims(arange(indices.size(-2), DType::kI32, indices.device()) + 1, 1);
}

Tensor last_turns(const Tensor& indices, std::int64_t extent) {
  return apply(kScatter, {broadcast_to(turn_numbers(indices), indices.shape()), indices}, {extent});
}

void fail_index(const Op& op, std::int64_t index, std::int64_t extent) {
  if (index == kNegativeRow)
    fail(ErrorKind::kIndex, "Embedding: an index is negative, expected 0 to ", extent - 1);
  if (index == kNoDistribution) {
    fail(ErrorKind::kIndex, "categorical: a row of logits has a NaN, or nothing but -inf, so it ",
         "gives no probabilities");
  }
  if (index == kNegativeId)
    fail(ErrorKind::kIndex,
         "a segment's id, an edge's node, a length, a label or a bin of bincount is negative");
  if (index == kNoProbability)
    fail(ErrorKind::kIndex, "bernoulli: a probability is not a number from 0 to 1");
  if (index == kTooFewWeights) {
    fail(ErrorKind::kIndex, "multinomial: a row has a weight that is negative or not finite, or ",
         "too few above 0 for its draws");
  }
  if (index == kOffsetsOutOfOrder) {
    fail(ErrorKind::kIndex, "EmbeddingBag: the offsets must start at 0, never fall, and stay ",
         "within the indices");
  }
  if (index == kOtherCase) {
    fail(ErrorKind::kShape,
         "at these sizes the model takes another branch than its graph holds; load or ",
         "convert it with the sizes fixed");
  }
  if (index == kOutsideSlice) {
    fail(ErrorKind::kIndex,
         "dynamic_slice or dynamic_update_slice: the slice does not fit an axis ", "of extent ",
         extent);
  }
  if (&op == &kOneHot)
    fail(ErrorKind::kIndex, "one_hot: label ", index, " is not one of ", extent, " classes");
  fail(ErrorKind::kIndex, op.name, ": index ", index, " is out of range for an axis of extent ",
       extent);
}

REEL_EARLY const Op kTake(picking("take"));
REEL_EARLY const Op kTakeAlongAxis(picking("take_along_axis"));
REEL_EARLY const Op kScatter(placing("scatter", Domain::kIntegers));
REEL_EARLY const Op kScatterAdd(placing("scatter_add", Domain::kAny));

REEL_EARLY const Op kPut([] {
  OpSpec spec = putting("put");
  spec.attributes = {{"distinct", AttributeSpec::kFlag}};
  spec.decompose = put_formula;
  spec.moves_elements = true;
  return spec;
}());

REEL_EARLY const Op kPutAdd([] {
  OpSpec spec = putting("put_add");
  spec.decompose = [](const Attributes&, std::span<const Tensor> in) -> Tensors {
    return {in[0] + apply(kScatterAdd, {in[1], in[2]}, {in[0].size(-2)})};
  };
  return spec;
}());

REEL_EARLY const Op kOneHot({
    .name = "one_hot",
    .attributes = {{"classes", AttributeSpec::kInteger}},
    .infer = [](const Call& call) -> Types {
      check_index_dtype(call.op.name, call.dtype(0));
      return {{DType::kBool, joined({call.shape(0), {call.attributes.integer(0)}})}};
    },
    .batch = batch_leading_axes,
    .can_fail = true,
});

}  // namespace internal

using namespace internal;

Tensor take(const Tensor& x, const Tensor& indices) { return take(flatten(x), indices, 0); }

Tensor take(const Tensor& x, const Tensor& indices, std::int64_t axis) {
  axis = resolve_axis("take", axis, x.shape().size());
  const Shape& shape = x.shape();
  const Tensor rows = as_index_rows(along(indices, axis, x.rank()), shape, axis);
  return reshape(
      apply(kTake, {as_rows(x, axis), rows}),
      joined({sub_shape(shape, 0, axis), indices.shape(), sub_shape(shape, axis + 1, x.rank())}));
}

Tensor take_along_axis(const Tensor& x, const Tensor& indices, std::int64_t axis) {
  axis = resolve_axis("take_along_axis", axis, x.shape().size());
  const Shape shape = common_shape("take_along_axis", x, indices, axis);
  return reshape(apply(kTakeAlongAxis, {as_rows(broadcast_to(x, shape), axis),
                                        as_index_rows(indices, shape, axis)}),
                 with_extent(shape, axis, indices.size(axis)));
}

Tensor scatter(const Tensor& x, const Tensor& indices, const TensorOrScalar& updates,
               std::int64_t axis) {
  const Placement p("scatter", x, indices, updates, axis);
  return reshape(apply(kPut, {p.target, p.updates, p.indices}, {/*distinct=*/false}), x.shape());
}

Tensor scatter_add(const Tensor& x, const Tensor& indices, const TensorOrScalar& updates,
                   std::int64_t axis) {
  const Placement p("scatter_add", x, indices, updates, axis);
  return reshape(apply(kPutAdd, {p.target, p.updates, p.indices}), x.shape());
}

Tensor dynamic_slice(const Tensor& x, std::int64_t axis, const Tensor& start, std::int64_t count) {
  axis = resolve_axis("dynamic_slice", axis, x.shape().size());
  return take(x, positions_from("dynamic_slice", x, axis, start, count), axis);
}

Tensor dynamic_update_slice(const Tensor& x, const Tensor& update, std::int64_t axis,
                            const Tensor& start) {
  constexpr std::string_view kName = "dynamic_update_slice";
  axis = resolve_axis(kName, axis, x.shape().size());
  if (update.rank() != x.rank() ||
      update.shape() != with_extent(x.shape(), axis, update.size(axis))) {
    fail(ErrorKind::kShape, kName, ": the update ", update.shape(), " and the tensor ", x.shape(),
         " may differ only along axis ", axis);
  }
  const Placement p(kName, x, positions_from(kName, x, axis, start, update.size(axis)), update,
                    axis);
  return reshape(apply(kPut, {p.target, p.updates, p.indices}, {/*distinct=*/true}), x.shape());
}

Tensor one_hot(const Tensor& labels, std::int64_t classes, DType dtype) {
  return cast(apply(kOneHot, {labels}, {classes}), dtype);
}

}  // namespace reel
