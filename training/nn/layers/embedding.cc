#include "reel/training/nn/layers/embedding.h"

#include "reel/core/ir/primitives.h"
#include "reel/core/ops.h"
#include "reel/training/nn/layers/building.h"

namespace reel::nn {

using namespace internal;

Embedding::Embedding(std::int64_t count, std::int64_t width, const EmbeddingOptions& options)
    : weight_(register_parameter("weight", randn(sizes("Embedding", {count, width})))) {
  describe(to_text("Embedding(", count, ", ", width, ')'));
  if (!options.padding_index) return;
  const std::int64_t row = *options.padding_index;
  if (row < -count || row >= count) {
    fail(ErrorKind::kInvalidArgument, "Embedding: padding_index ", row, " is not one of ", count,
         " rows");
  }
  padding_index_ = row < 0 ? row + count : row;
  weight_.assign(where(expand_dims(arange(count), 1) == *padding_index_, 0, weight_));
}

Tensor Embedding::operator()(const Tensor& indices) const {
  if (!is_integer(indices.dtype()))
    fail(ErrorKind::kDTypeMismatch, "Embedding: indices are integers, not ", indices.dtype());
  const bool is_wide = indices.is<std::int64_t>() || indices.is<std::uint32_t>();
  const Tensor index = is_wide ? indices : cast(indices, DType::kI32);
  // `take` would count a negative index from the end.
  Tensor rows =
      take(weight_, index.is<std::uint32_t>() ? index : where(index < 0, kNegativeRow, index), 0);
  if (!padding_index_) return rows;
  return where(expand_dims(index == *padding_index_, -1), stop_gradient(rows), rows);
}

}  // namespace reel::nn
