#include "reel/core/ops/joining.h"

#include <algorithm>

#include "reel/core/dispatch/batching.h"
#include "reel/core/dispatch/context.h"
#include "reel/core/ir/sized_call.h"
#include "reel/core/ops/composite.h"

namespace reel {
namespace internal {
namespace {

Types infer_concat(const Call& call) {
  const DType dtype = call.common_dtype();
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
  expected[axis] = extent;
  return {{dtype, expected}};
}

// Calls `margin(x, axis, first, count)` for the positions on either side of each axis in turn.
template <typename Margin>
Tensor pad_with(Tensor x, const std::vector<PadWidth>& widths, Margin margin) {
  if (widths.size() != 1 && std::ssize(widths) != x.rank()) {
    fail(ErrorKind::kShape, "pad: ", widths.size(), " widths were given for shape ", x.shape(),
         "; give one for each axis, or one for them all");
  }
  for (std::int64_t axis = 0; axis < x.rank(); ++axis) {
    const auto [before, after] = widths[widths.size() == 1 ? 0 : axis];
    if (before < 0 || after < 0) {
      fail(ErrorKind::kInvalidArgument, "pad: the widths of axis ", axis, " are ", before, " and ",
           after, "; use slice to crop");
    }
    // A width may be 0 at only some sizes.
    if (before == 0 && after == 0 && !context.is_probing) continue;
    x = concat({margin(x, axis, -before, before), x, margin(x, axis, x.size(axis), after)}, axis);
  }
  return x;
}

// The positions inside an axis of `extent` whose values those outside it take.
Tensor fold_positions(const Tensor& outside, std::int64_t extent, PadMode mode) {
  const auto within = [&](std::int64_t period) { return (outside % period + period) % period; };
  switch (mode) {
    case PadMode::kEdge:
      return clip(outside, 0, extent - 1);
    case PadMode::kReflect:
      return (extent - 1) - abs(within(2 * extent - 2) - (extent - 1));
    case PadMode::kSymmetric:
      return minimum(within(2 * extent), (2 * extent - 1) - within(2 * extent));
    case PadMode::kWrap:
      break;
  }
  return within(extent);
}

// `x` repeated along a new axis, which is then merged with its neighbour.
Tensor repeated_along(std::string_view name, const Tensor& x, std::int64_t axis,
                      std::int64_t new_axis, std::int64_t count) {
  if (count < 0) fail(ErrorKind::kInvalidArgument, name, ": a count is ", count);
  const Tensor one = expand_dims(x, new_axis);
  return flatten(broadcast_to(one, with_extent(one.shape(), new_axis, count)), axis, axis + 1);
}

}  // namespace

REEL_EARLY const Op kConcat({
    .name = "concat",
    .arity = OpSpec::kVariadic,
    .attributes = {{"axis", AttributeSpec::kInteger}},
    .linearity = Linearity::kJoint,
    .infer = infer_concat,
    .batch = batch_shifting_axes,
    .sizes =
        [](const SizedCall& call) {
          Size total;
          for (std::size_t i = 0; i < call.input_count(); ++i)
            total = total + call.extent(i, call.attributes().integer(0));
          return std::vector{total};
        },
    .moves_elements = true,
});

}  // namespace internal

using namespace internal;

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
    check_same_dtype("stack", parts[0].dtype(), part.dtype());
    if (part.shape() != parts[0].shape()) {
      fail(ErrorKind::kShape, "stack: shapes differ: ", parts[0].shape(), " and ", part.shape());
    }
    layers.push_back(expand_dims(part, axis));
  }
  return concat(layers, axis);
}

Tensor pad(const Tensor& x, const std::vector<PadWidth>& widths, Scalar value) {
  return pad_with(x, widths,
                  [&](const Tensor& t, std::int64_t axis, std::int64_t, std::int64_t count) {
                    return filled("pad", with_extent(t.shape(), axis, count), value, t);
                  });
}

Tensor pad(const Tensor& x, const std::vector<PadWidth>& widths, PadMode mode) {
  return pad_with(
      x, widths, [&](const Tensor& t, std::int64_t axis, std::int64_t first, std::int64_t count) {
        if (t.size(axis) == 0 && count > 0) {
          fail(ErrorKind::kShape, "pad: axis ", axis, " of ", t.shape(), " has nothing to repeat");
        }
        // Not every device has i64.
        const DType counted = std::max(t.size(axis), count) < 1 << 28 ? DType::kI32 : DType::kI64;
        const Tensor outside = arange(count, counted, t.device()) + first;
        return take(t, fold_positions(outside, t.size(axis), mode), axis);
      });
}

Tensor pad_sequence(const std::vector<Tensor>& sequences, const PadSequenceOptions& options) {
  if (options.multiple < 1 || sequences.empty()) {
    fail(ErrorKind::kInvalidArgument, "pad_sequence: there are ", sequences.size(),
         " sequences and the multiple is ", options.multiple, ", expected 1 or more of each");
  }
  std::int64_t length = 0;
  for (const Tensor& sequence : sequences) {
    if (sequence.rank() == 0) fail(ErrorKind::kShape, "pad_sequence: a sequence has no axes");
    length = std::max(length, divide_up(sequence.size(0), options.multiple) * options.multiple);
  }
  std::vector<Tensor> padded;
  for (const Tensor& sequence : sequences) {
    const Shape rest = with_extent(sequence.shape(), 0, length - sequence.size(0));
    padded.push_back(concat({sequence, filled("pad_sequence", rest, options.value, sequence)}));
  }
  return stack(padded);
}

Tensor roll(const Tensor& x, std::int64_t shift) {
  return reshape(roll(flatten(x), shift, 0), x.shape());
}

Tensor roll(const Tensor& x, std::int64_t shift, std::int64_t axis) {
  const std::int64_t extent = x.size(resolve_axis("roll", axis, x.shape().size()));
  if (extent == 0 || shift % extent == 0) return x;
  const std::int64_t cut = -(shift % extent);
  return concat({slice(x, axis, cut), slice(x, axis, 0, cut)}, axis);
}

Tensor tile(const Tensor& x, const Shape& counts) {
  const std::size_t rank = std::max(x.shape().size(), counts.size());
  Tensor tiled = reshape(x, joined({repeated(rank - x.shape().size(), 1), x.shape()}));
  std::int64_t axis = tiled.rank() - std::ssize(counts);
  for (const std::int64_t count : counts) {
    tiled = repeated_along("tile", tiled, axis, axis, count);
    ++axis;
  }
  return tiled;
}

Tensor repeat(const Tensor& x, std::int64_t count, std::int64_t axis) {
  axis = resolve_axis("repeat", axis, x.shape().size());
  return repeated_along("repeat", x, axis, axis + 1, count);
}

}  // namespace reel
