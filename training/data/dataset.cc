#include "reel/training/data/dataset.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "reel/core/base/fail.h"
#include "reel/core/base/map_each.h"
#include "reel/core/ops.h"
#include "reel/core/ops/statistics/random.h"
#include "reel/core/tensor/generator.h"
#include "reel/core/tensor/tensor_data.h"

namespace reel::internal {
namespace {

AnyValue stacked(const std::vector<AnyBatch>& examples, AnyValue AnyBatch::* part, const char* name,
                 std::span<const std::int64_t> indices) {
  AnyValue all = examples[0].*part;
  std::vector<std::vector<Tensor>> columns(all.leaves.tensors.size());
  for (std::size_t i = 0; i < examples.size(); ++i) {
    const Leaves& own = (examples[i].*part).leaves;
    if (!own.has_arrangement_of(all.leaves) || !own.has_reals_of(all.leaves)) {
      fail(ErrorKind::kInvalidArgument, "Dataset: the ", name, "s of examples ", indices[0],
           " and ", indices[i], " differ in a C++ number, a key or the length of a list; only ",
           "tensors are stacked, so make a number one with scalar(), or override get_batch");
    }
    for (std::size_t k = 0; k < columns.size(); ++k) {
      const TensorType& type = type_of(columns[k].emplace_back(own.tensors[k]));
      const TensorType& first = type_of(columns[k][0]);
      if (type == first) continue;
      fail(mismatch_kind(type, first),
           "Dataset: ", columns.size() > 1 ? to_text("tensor ", k, " of ") : "", "the ", name,
           " of example ", indices[i], " is ", type, ", but that of example ", indices[0], " is ",
           first, "; pad them, or override get_batch");
    }
  }
  for (std::size_t k = 0; k < columns.size(); ++k) all.leaves.tensors[k] = stack(columns[k]);
  return all;
}

std::string shapes_of(const AnyValue& value) {
  std::string text;
  for (const Tensor& tensor : value.leaves.tensors) text += to_text(' ', tensor.shape());
  return text;
}

template <typename Change>
AnyBatch changed(const AnyBatch& batch, const Change& change) {
  return {batch.input.with(change), batch.target.with(change)};
}

}  // namespace

AnyBatch stack_examples(const std::vector<AnyBatch>& examples,
                        std::span<const std::int64_t> indices) {
  if (examples.empty()) fail(ErrorKind::kInvalidArgument, "Dataset: a batch has no examples");
  return {stacked(examples, &AnyBatch::input, "input", indices),
          stacked(examples, &AnyBatch::target, "target", indices)};
}

TensorRows::TensorRows(const AnyBatch& whole) : size_(whole.rows()) {
  whole_ = changed(whole, [&](const Tensor& tensor) {
    if (tensor.rank() == 0 || tensor.size(0) != size_) {
      fail(ErrorKind::kShape, "TensorDataset: the inputs", shapes_of(whole.input),
           " and the targets", shapes_of(whole.target), " must have the same number of rows");
    }
    return contiguous(stop_gradient(tensor));
  });
}

AnyBatch TensorRows::one(std::int64_t index) const {
  return changed(whole_, [&](const Tensor& from) { return from[index]; });
}

AnyBatch TensorRows::some(std::span<const std::int64_t> indices) const {
  Tensor rows = tensor(indices, {std::ssize(indices)}, Device::cpu());
  // Not every device has i64.
  if (size_ < std::numeric_limits<std::int32_t>::max()) rows = convert<std::int32_t>(rows);
  return changed(whole_, [&](const Tensor& from) { return take(from, rows.to(from.device()), 0); });
}

void check_example_numbers(std::span<const std::int64_t> indices, std::int64_t size) {
  for (const std::int64_t index : indices) {
    if (index < 0 || index >= size)
      fail(ErrorKind::kIndex, "Subset: there is no example ", index, " among ", size);
  }
}

std::vector<std::int64_t> picked(const std::vector<std::int64_t>& from,
                                 std::span<const std::int64_t> indices) {
  check_example_numbers(indices, std::ssize(from));
  return map_each(indices, [&](std::int64_t index) { return from[index]; });
}

}  // namespace reel::internal

namespace reel::data {
namespace {

using namespace internal;

// Far from the draws that a model's weights take of the same seed, and from each other.
constexpr std::uint64_t kFirstShuffleDraw = std::uint64_t{1} << 62;
constexpr std::uint64_t kSplitRound = std::uint64_t{1} << 61;

}  // namespace

// Fisher and Yates, written out because what std::shuffle does differs between libraries.
std::vector<std::int64_t> permutation(std::int64_t count, std::uint64_t seed, std::uint64_t round) {
  const auto uniform =
      rand({count}, Generator(seed, kFirstShuffleDraw + round), DType::kF64, Device::cpu())
          .to_vector<double>();
  std::vector<std::int64_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  for (std::int64_t i = 1; i < count; ++i)
    std::swap(order[i], order[static_cast<std::size_t>(uniform[i] * static_cast<double>(i + 1))]);
  return order;
}

Split random_split(std::int64_t count, double test_share, std::uint64_t seed) {
  if (count < 2 || !(test_share > 0 && test_share < 1)) {
    fail(ErrorKind::kInvalidArgument, "random_split: cannot hold out a share of ", test_share,
         " of ", count, " examples");
  }
  const std::vector<std::int64_t> order = permutation(count, seed, kSplitRound);
  const auto cut =
      order.begin() +
      std::clamp<std::int64_t>(std::llround(test_share * static_cast<double>(count)), 1, count - 1);
  Split split{{cut, order.end()}, {order.begin(), cut}};
  std::ranges::sort(split.train);
  std::ranges::sort(split.test);
  return split;
}

}  // namespace reel::data
