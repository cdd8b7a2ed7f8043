#include "reel/training/nn/layers/embedding.h"

#include "reel/core/ir/primitives.h"
#include "reel/core/ops.h"
#include "reel/core/ops/composite.h"
#include "reel/training/nn/layers/building.h"

namespace reel::nn {

using namespace internal;

namespace {

// Zeroes the padding row, if there is one, and returns its number counted from the front.
std::optional<std::int64_t> clear_padding_row(std::string_view layer, const Variable& table,
                                              std::optional<std::int64_t> given) {
  if (!given) return std::nullopt;
  const std::int64_t count = table.size(0);
  if (*given < -count || *given >= count) {
    fail(ErrorKind::kInvalidArgument, layer, ": padding_index ", *given, " is not one of ", count,
         " rows");
  }
  const std::int64_t row = *given < 0 ? *given + count : *given;
  table.assign(where(expand_dims(arange(count, DType::kI32, table.device()), 1) == row, 0, table));
  return row;
}

// For each of `length` indices, the number of its bag.
Tensor bags_from_offsets(const Tensor& offsets, std::int64_t length) {
  const Tensor starts = from_the_start("EmbeddingBag", offsets, kOffsetsOutOfOrder);
  const Tensor earlier = concat({zeros_like(slice(starts, 0, 0, 1)), slice(starts, 0, 0, -1)});
  const Tensor is_sound = (starts >= earlier) & (starts <= length) & (starts[0] == 0);
  const Tensor places = where(is_sound, cast(starts, DType::kI32), kOffsetsOutOfOrder);
  const Tensor begun = scatter_add(zeros({length + 1}, DType::kI32, starts.device()), places, 1, 0);
  return slice(cumsum(begun, 0), 0, 0, length) - 1;
}

}  // namespace

Embedding::Embedding(std::int64_t count, std::int64_t width, const EmbeddingOptions& options)
    : weight_(register_parameter("weight", randn(sizes("Embedding", {count, width})))),
      padding_index_(clear_padding_row("Embedding", weight_, options.padding_index)) {
  describe(to_text("Embedding(", count, ", ", width, ')'));
}

Tensor Embedding::operator()(const Tensor& indices) const {
  const LayerScope scope(*this);
  const Tensor index = from_the_start("Embedding", indices, kNegativeRow);
  Tensor rows = take(weight_, index, 0);
  if (!padding_index_) return rows;
  return where(expand_dims(index == *padding_index_, -1), stop_gradient(rows), rows);
}

EmbeddingBag::EmbeddingBag(std::int64_t count, std::int64_t width,
                           const EmbeddingBagOptions& options)
    : weight_(register_parameter("weight", randn(sizes("EmbeddingBag", {count, width})))),
      padding_index_(clear_padding_row("EmbeddingBag", weight_, options.padding_index)),
      mode_(options.mode) {
  describe(to_text("EmbeddingBag(", count, ", ", width, ')'));
}

Tensor EmbeddingBag::operator()(const Tensor& indices, const Tensor& offsets,
                                const Tensor& weights) const {
  const LayerScope scope(*this);
  if (offsets.defined() ? indices.rank() != 1 || offsets.rank() != 1 || offsets.size() == 0
                        : indices.rank() != 2) {
    fail(ErrorKind::kShape, "EmbeddingBag: the indices have shape ", indices.shape(),
         ", expected [bags,length] with no offsets, or [length] with a list of offsets");
  }
  const Tensor index = flatten(from_the_start("EmbeddingBag", indices, kNegativeRow));
  Tensor rows = take(weight_, index, 0);
  if (weights.defined()) {
    if (mode_ != BagMode::kSum)
      fail(ErrorKind::kInvalidArgument, "EmbeddingBag: weights need the mode kSum");
    check_type(type_of(weights), {rows.dtype(), indices.shape()}, "EmbeddingBag: the weights");
    rows *= expand_dims(flatten(weights), 1);
  }
  const std::int64_t count = offsets.defined() ? offsets.size() : indices.size(0);
  Tensor bags = offsets.defined()
                    ? bags_from_offsets(offsets, index.size())
                    : repeat(arange(count, DType::kI32, index.device()), indices.size(1), 0);
  // Padding goes into one more bag, which is dropped.
  if (padding_index_) bags = where(index == *padding_index_, count, bags);
  const auto combine =
      mode_ == BagMode::kSum ? segment_sum : (mode_ == BagMode::kMean ? segment_mean : segment_max);
  return slice(combine(rows, bags, count + 1), 0, 0, count);
}

}  // namespace reel::nn
