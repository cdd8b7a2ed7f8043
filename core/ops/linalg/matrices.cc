#include "reel/core/ops/linalg/matrices.h"

#include <algorithm>

#include "reel/core/ops/composite.h"

namespace reel {
namespace {

using namespace internal;

// The offset of the diagonal that each element of a matrix is on.
Tensor offsets(std::int64_t rows, std::int64_t columns, Device device) {
  return arange(columns, DType::kI32, device) - expand_dims(arange(rows, DType::kI32, device), 1);
}

Tensor offsets_in(std::string_view name, const Tensor& x) {
  if (x.rank() < 2) fail(ErrorKind::kShape, name, ": ", x.shape(), " has fewer than two axes");
  return offsets(x.size(-2), x.size(-1), x.device());
}

// No matrix has a diagonal further out than this.
std::int64_t bounded(std::int64_t offset) {
  constexpr std::int64_t kFurthest = std::numeric_limits<std::int32_t>::max();
  return std::clamp(offset, -kFurthest, kFurthest);
}

}  // namespace

Tensor eye(std::int64_t size, DType dtype, Device device) {
  return eye(size, size, 0, dtype, device);
}

Tensor eye(std::int64_t rows, std::int64_t columns, std::int64_t offset, DType dtype,
           Device device) {
  if (rows < 0 || columns < 0) {
    fail(ErrorKind::kShape, "eye: shape ", Shape{rows, columns}, " has a negative extent");
  }
  return cast(offsets(rows, columns, device) == bounded(offset), dtype);
}

Tensor tril(const Tensor& x, std::int64_t offset) {
  return where(offsets_in("tril", x) <= bounded(offset), x, 0);
}

Tensor triu(const Tensor& x, std::int64_t offset) {
  return where(offsets_in("triu", x) >= bounded(offset), x, 0);
}

Tensor diagonal(const Tensor& x, std::int64_t offset, std::int64_t row_axis,
                std::int64_t column_axis) {
  const Shape both = resolve_axes("diagonal", {row_axis, column_axis}, x.shape().size());
  const Shape others = reduced_shape(all_axes(x.shape().size()), both, /*keepdims=*/false);
  const Tensor matrices = transpose(x, joined({others, {row_axis, column_axis}}));
  const std::int64_t row = std::max<std::int64_t>(-bounded(offset), 0);
  const std::int64_t column = std::max<std::int64_t>(bounded(offset), 0);
  const std::int64_t width = matrices.size(-1);
  const std::int64_t count = std::min(matrices.size(-2) - row, width - column);
  const std::int64_t start = count > 0 ? row * width + column : 0;
  return slice(flatten(matrices, -2), -1, start,
               start + std::max<std::int64_t>(count, 0) * (width + 1), width + 1);
}

Tensor diag(const Tensor& x, std::int64_t offset) {
  if (x.rank() == 2) return diagonal(x, offset);
  if (x.rank() != 1) fail(ErrorKind::kShape, "diag: ", x.shape(), " is no vector or matrix");
  const std::int64_t margin = std::abs(bounded(offset));
  const std::int64_t side = x.size() + margin;
  const Tensor by_column = pad(x, {offset > 0 ? PadWidth{margin, 0} : PadWidth{0, margin}});
  return where(offsets(side, side, x.device()) == bounded(offset), by_column, 0);
}

}  // namespace reel
