#include "reel/training/data/dataset.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "reel/core/base/fail.h"
#include "reel/core/base/map_each.h"
#include "reel/core/ops.h"
#include "reel/core/ops/statistics/random.h"
#include "reel/core/tensor/generator.h"
#include "reel/core/tensor/tensor_data.h"

namespace reel::data {
namespace {

using namespace internal;

// Far from the draws that a model's weights take of the same seed, and from each other.
constexpr std::uint64_t kFirstShuffleDraw = std::uint64_t{1} << 62;
constexpr std::uint64_t kSplitRound = std::uint64_t{1} << 61;

void check_index(std::int64_t index, std::int64_t size) {
  if (index < 0 || index >= size)
    fail(ErrorKind::kIndex, "Subset: there is no example ", index, " among ", size);
}

}  // namespace

Batch Dataset::get_batch(std::span<const std::int64_t> indices) const {
  const auto examples = map_each(indices, [&](std::int64_t index) { return get(index); });
  const auto stacked = [&](Tensor Example::* part, const char* name) {
    const std::vector<Tensor> parts = map_each(examples, part);
    for (std::size_t i = 1; i < parts.size(); ++i) {
      if (type_of(parts[i]) == type_of(parts[0])) continue;
      fail(mismatch_kind(type_of(parts[i]), type_of(parts[0])), "Dataset: the ", name,
           " of example ", indices[i], " is ", type_of(parts[i]), ", but that of example ",
           indices[0], " is ", type_of(parts[0]), "; pad them, or override get_batch");
    }
    return stack(parts);
  };
  return {stacked(&Example::input, "input"), stacked(&Example::target, "target")};
}

TensorDataset::TensorDataset(const Tensor& inputs, const Tensor& targets)
    : inputs_(contiguous(stop_gradient(inputs))), targets_(contiguous(stop_gradient(targets))) {
  if (inputs.rank() == 0 || targets.rank() == 0 || inputs.size(0) != targets.size(0)) {
    fail(ErrorKind::kShape, "TensorDataset: the inputs ", inputs.shape(), " and the targets ",
         targets.shape(), " must have the same number of rows");
  }
}

Batch TensorDataset::get_batch(std::span<const std::int64_t> indices) const {
  const Tensor rows = cast(tensor(indices, {std::ssize(indices)}, Device::cpu()), DType::kI32);
  const auto pick = [&](const Tensor& from) { return take(from, rows.to(from.device()), 0); };
  return {pick(inputs_), pick(targets_)};
}

Subset::Subset(SharedDataset whole, std::vector<std::int64_t> indices)
    : whole_(std::move(whole)), indices_(std::move(indices)) {
  for (const std::int64_t index : indices_) check_index(index, whole_->size());
}

std::int64_t Subset::place_of(std::int64_t index) const {
  check_index(index, size());
  return indices_[index];
}

Example Subset::get(std::int64_t index) const { return whole_->get(place_of(index)); }

Batch Subset::get_batch(std::span<const std::int64_t> indices) const {
  return whole_->get_batch(map_each(indices, [&](std::int64_t index) { return place_of(index); }));
}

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
