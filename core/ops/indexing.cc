#include "reel/core/ops/indexing.h"

#include <limits>

#include "reel/core/apply.h"
#include "reel/core/ops/arithmetic.h"
#include "reel/core/ops/shaping.h"
#include "reel/core/primitives.h"

namespace reel {
namespace internal {
namespace {

Shape with_last(const Call& call, std::int64_t extent) {
  if (call.shape(0).empty()) call.fail(ErrorKind::kShape, "needs at least one axis");
  Shape shape = call.shape(0);
  shape.back() = extent;
  return shape;
}

void check_indices(const Call& call, const Shape& expected) {
  if (!is_integer(call.dtype(1))) {
    call.fail(ErrorKind::kDTypeMismatch, "indices are integers, not ", call.dtype(1));
  }
  call.expect_shape(1, "index tensor", expected);
}

Tensor top_indices(std::string_view name, const Tensor& x, std::int64_t k, std::int64_t axis,
                   bool largest) {
  return along_axis(name, x, axis,
                    [&](const Tensor& rows) { return apply(kTopIndices, {rows}, {k, largest}); });
}

Tensor first_of(std::string_view name, const Tensor& x, std::int64_t axis, bool keepdims,
                bool largest) {
  if (x.size(resolve_axis(name, axis, x.shape().size())) == 0) {
    fail(ErrorKind::kShape, name, ": axis ", axis, " of shape ", x.shape(), " is empty");
  }
  const Tensor index = top_indices(name, x, 1, axis, largest);
  return keepdims ? index : squeeze(index, axis);
}

}  // namespace

REEL_EARLY const Op kTopIndices({
    .name = "topk",
    .attributes = {{"k", AttributeSpec::kInteger}, {"largest", AttributeSpec::kFlag}},
    .infer = [](const Call& call) -> Types {
      const std::int64_t k = call.attributes.integer(0);
      const Shape shape = with_last(call, k);
      const std::int64_t extent = call.shape(0).back();
      if (k < 0 || k > extent) {
        call.fail(ErrorKind::kInvalidArgument, "k is ", k, ", on an axis of extent ", extent);
      }
      if (extent > std::numeric_limits<std::int32_t>::max()) {
        call.fail(ErrorKind::kShape, "an axis of extent ", extent, " is too long for i32 indices");
      }
      return {{DType::kI32, shape}};
    },
});

REEL_EARLY const Op kGather({
    .name = "take_along_axis",
    .arity = 2,
    .infer = [](const Call& call) -> Types {
      check_indices(call, with_last(call, call.shape(1).empty() ? 1 : call.shape(1).back()));
      return {{call.dtype(0), call.shape(1)}};
    },
    .can_fail = true,
});

REEL_EARLY const Op kScatterAdd({
    .name = "scatter_add",
    .arity = 2,
    .attributes = {{"extent", AttributeSpec::kInteger}},
    .domain = Domain::kFloats,
    .infer = [](const Call& call) -> Types {
      check_indices(call, call.shape(0));
      return {{call.common_dtype(0, 1), with_last(call, call.attributes.integer(0))}};
    },
    .can_fail = true,
});

}  // namespace internal

using namespace internal;

TopK topk(const Tensor& x, std::int64_t k, std::int64_t axis, bool largest) {
  const Tensor indices = top_indices("topk", x, k, axis, largest);
  return {.values = take_along_axis(x, indices, axis), .indices = indices};
}

Tensor argmax(const Tensor& x) { return argmax(flatten(x), 0); }
Tensor argmax(const Tensor& x, std::int64_t axis, bool keepdims) {
  return first_of("argmax", x, axis, keepdims, /*largest=*/true);
}

Tensor argmin(const Tensor& x) { return argmin(flatten(x), 0); }
Tensor argmin(const Tensor& x, std::int64_t axis, bool keepdims) {
  // Negation leaves NaN the largest value, so it is still found.
  const bool floats = is_floating(x.dtype());
  return first_of("argmin", floats ? -x : x, axis, keepdims, /*largest=*/floats);
}

Tensor take_along_axis(const Tensor& x, const Tensor& indices, std::int64_t axis) {
  if (indices.rank() != x.rank()) {
    fail(ErrorKind::kShape, "take_along_axis: the tensor ", x.shape(), " and the indices ",
         indices.shape(), " differ in rank");
  }
  return along_axis("take_along_axis", x, axis, [&](const Tensor& rows) {
    const Tensor picks = swapaxes(indices, axis, -1);
    const auto outer = [](const Tensor& t) {
      return Shape(t.shape().begin(), t.shape().end() - 1);
    };
    const std::optional<Shape> common = try_broadcast(outer(rows), outer(picks));
    if (!common) {
      fail(ErrorKind::kNotBroadcastable, "take_along_axis: cannot broadcast ", x.shape(), " with ",
           indices.shape(), " outside axis ", axis);
    }
    const auto widened = [&](const Tensor& t) {
      Shape shape = *common;
      shape.push_back(t.size(-1));
      return broadcast_to(t, shape);
    };
    return apply(kGather, {widened(rows), widened(picks)});
  });
}

}  // namespace reel
