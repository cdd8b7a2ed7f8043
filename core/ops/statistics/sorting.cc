#include "reel/core/ops/statistics/sorting.h"

#include <bit>
#include <limits>

#include "reel/core/dispatch/batching.h"
#include "reel/core/ops/composite.h"

namespace reel {
namespace internal {
namespace {

Tensor top_indices(std::string_view name, const Tensor& x, std::int64_t k, std::int64_t axis,
                   bool largest) {
  check_domain(name, Domain::kAny, x.dtype());
  return along_axis(name, x, axis,
                    [&](const Tensor& rows) { return apply(kTopIndices, {rows}, {k, largest}); });
}

Tensor order_of(std::string_view name, const Tensor& x, std::int64_t axis, bool descending) {
  return top_indices(name, x, x.size(resolve_axis(name, axis, x.shape().size())), axis, descending);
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
      Shape shape = infer_along_rows(call).front().shape;
      const std::int64_t k = call.attributes.integer(0);
      const std::int64_t extent = std::exchange(shape.back(), k);
      if (k < 0 || k > extent) {
        call.fail(ErrorKind::kInvalidArgument, "k is ", k, ", on an axis of extent ", extent);
      }
      if (extent > std::numeric_limits<std::int32_t>::max()) {
        call.fail(ErrorKind::kShape, "an axis of extent ", extent, " is too long for i32 indices");
      }
      return {{DType::kI32, shape}};
    },
    .batch = batch_leading_axes,
});

}  // namespace internal

using namespace internal;

Tensor sort(const Tensor& x, std::int64_t axis, bool descending) {
  return take_along_axis(x, order_of("sort", x, axis, descending), axis);
}

Tensor argsort(const Tensor& x, std::int64_t axis, bool descending) {
  return order_of("argsort", x, axis, descending);
}

TopK topk(const Tensor& x, std::int64_t k, std::int64_t axis, bool largest) {
  const Tensor indices = top_indices("topk", x, k, axis, largest);
  return {.values = take_along_axis(x, indices, axis), .indices = indices};
}

// A binary search, which finds the bits of the count from the highest down.
Tensor searchsorted(const Tensor& sorted, const Tensor& values, Side side) {
  check_same_dtype("searchsorted", sorted.dtype(), values.dtype());
  check_domain("searchsorted", Domain::kAny, sorted.dtype());
  std::optional<Shape> shape = values.shape();
  if (sorted.rank() > 1)
    shape = try_broadcast(with_extent(sorted.shape(), sorted.rank() - 1, 1), *shape);
  if (sorted.rank() == 0 || !shape || (sorted.rank() > 1 && values.rank() != sorted.rank())) {
    fail(ErrorKind::kShape, "searchsorted: values of shape ", values.shape(),
         " do not suit sorted rows of shape ", sorted.shape());
  }
  const std::int64_t length = sorted.size(-1);
  if (length > std::numeric_limits<std::int32_t>::max())
    fail(ErrorKind::kShape, "searchsorted: an axis of extent ", length,
         " is too long for i32 indices");
  const auto is_less = [](const Tensor& a, const Tensor& b) {
    return (a < b) | (isnan(b) & !isnan(a));
  };
  Tensor passed = zeros(*shape, DType::kI32, sorted.device());
  for (auto step = std::bit_floor<std::uint64_t>(length); step > 0; step /= 2) {
    const Tensor next = minimum(passed + step, length);
    const Tensor element =
        sorted.rank() == 1 ? take(sorted, next - 1, 0) : take_along_axis(sorted, next - 1, -1);
    passed = where(side == Side::kLeft ? is_less(element, values) : !is_less(values, element), next,
                   passed);
  }
  return passed;
}

Tensor argmax(const Tensor& x) { return argmax(flatten(x), 0); }
Tensor argmax(const Tensor& x, std::int64_t axis, internal::Bool keepdims) {
  return first_of("argmax", x, axis, keepdims, /*largest=*/true);
}

Tensor argmin(const Tensor& x) { return argmin(flatten(x), 0); }
Tensor argmin(const Tensor& x, std::int64_t axis, internal::Bool keepdims) {
  // Negation leaves NaN the largest value, so it is still found.
  const bool floats = is_floating(x.dtype());
  return first_of("argmin", floats ? -x : x, axis, keepdims, /*largest=*/floats);
}

}  // namespace reel
