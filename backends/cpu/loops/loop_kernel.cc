#include "reel/backends/cpu/loops/loop_kernel.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "reel/backends/cpu/loops/loop_nest.h"
#include "reel/backends/cpu/loops/tile_program.h"
#include "reel/backends/cpu/thread_state.h"
#include "reel/core/base/platform/threads.h"
#include "reel/core/ir/primitives.h"
#include "reel/core/ops/reduction.h"

namespace reel::internal::cpu {
namespace {

constexpr double kCallNanoseconds = 10;

class MapKernel final : public Kernel {
 public:
  MapKernel(const LayoutRefs& operands, std::span<const Instruction> program,
            std::span<const int> kept)
      : nest_(operands, {}), program_(operands, program, kept, nest_) {
    const Instruction& last = program.back();
    const auto is_input = [&](int value) { return std::cmp_less(value, operands.size() - 1); };
    if (kept.size() == 1 && last.op == &kWhere && is_input(last.arguments[0]) &&
        is_input(last.arguments[2]) &&
        std::ranges::all_of(operands[last.arguments[0]]->strides, std::logical_not()))
      update_ = {last.arguments[0], last.arguments[2], operands.size() - 1};
    work_ = {nest_.blocks(),
             program_.nanoseconds_per_element() * static_cast<double>(operands[0]->count()) +
                 kCallNanoseconds * static_cast<double>(program_.command_count() + 1)};
  }

  void run(Buffers buffers) const override {
    if (update_ && buffers[update_->result] == buffers[update_->otherwise] &&
        !*as<bool>(buffers[update_->condition]))
      return;
    work_.run([&](std::int64_t begin, std::int64_t end) {
      alignas(kCacheLine) std::array<std::byte, kRegisterBytes> registers;
      std::array<Tile, kMostSlots> tiles;
      program_.prepare(tiles.data(), registers.data());
      for (std::int64_t block = begin; block < end; ++block)
        program_.run(tiles.data(), nest_.seek(buffers, block, 0, tiles.data()));
    });
  }

 private:
  // The operands of a loop that ends in `where(condition, ..., otherwise)` with one bool for its
  // condition. If that is false and the loop runs in place, there is nothing to do.
  struct Update {
    int condition;
    int otherwise;
    std::size_t result;
  };

  LoopNest nest_;
  TileProgram program_;
  std::optional<Update> update_;
};

// A unit is one span of the tiles of one block. The first span's sums go to the results, and those
// of any others to the caller's scratch memory, from where they are then merged.
class ReductionKernel final : public Kernel {
 public:
  // With `of_sizes`, it folds the absolute values of those that are kept.
  ReductionKernel(const LayoutRefs& operands, std::span<const Instruction> program,
                  std::span<const int> kept, LoopNest nest, const TileOp& combine, bool of_sizes,
                  bool is_sum, std::int64_t result_count)
      : nest_(std::move(nest)),
        program_(operands, program, kept, nest_, is_sum),
        fold_(of_sizes
                  ? combine.fold_sizes_in_each_row
                  : (nest_.folds_each_row() ? combine.fold_each_row : combine.fold_each_column)),
        combine_(combine.map),
        first_result_(operands.size() - kept.size()),
        results_(std::ssize(kept)),
        item_size_(item_size(operands.back()->dtype)),
        result_count_(result_count) {
    const double each =
        program_.nanoseconds_per_element() +
        (program_.adds_sums() ? 0 : combine.nanoseconds * static_cast<double>(results_));
    const double nanoseconds = each * static_cast<double>(operands[0]->count()) +
                               kCallNanoseconds * static_cast<double>(program_.command_count() + 1);
    // Shapes and ops alone decide on the spans, so the sums have the same bits on any number of
    // threads.
    while (2 * spans_ * nest_.blocks() <= kMostUnits && 2 * spans_ <= nest_.tiles_per_block() &&
           nanoseconds > 4 * Work::kTaskNanoseconds &&
           2 * spans_ * results_ * result_bytes() <= kScratchBytes / 2)
      spans_ *= 2;
    work_ = {nest_.blocks() * spans_, nanoseconds};
  }

  void run(Buffers buffers) const override {
    std::byte* const partials = spans_ > 1 ? thread_scratch() + kScratchBytes / 2 : nullptr;
    work_.run([&](std::int64_t begin, std::int64_t end) {
      alignas(kCacheLine) std::array<std::byte, kRegisterBytes> registers;
      std::array<Tile, kMostSlots> tiles;
      program_.prepare(tiles.data(), registers.data());
      for (std::int64_t unit = begin; unit < end; ++unit)
        reduce_span(buffers, partials, unit, tiles.data());
    });
    for (std::int64_t step = 1; step < spans_; step *= 2) {
      for (std::int64_t span = 0; span < spans_; span += 2 * step) {
        for (std::int64_t i = 0; i < results_; ++i)
          merge(sums_of(buffers, partials, span, i), sums_of(buffers, partials, span + step, i),
                result_count_);
      }
    }
  }

 private:
  static constexpr std::int64_t kMostUnits = 16;

  std::int64_t result_bytes() const { return result_count_ * item_size_; }

  std::byte* sums_of(Buffers buffers, std::byte* partials, std::int64_t span,
                     std::int64_t result) const {
    return span == 0 ? buffers[first_result_ + result]
                     : partials + (span * results_ + result) * result_bytes();
  }

  void merge(std::byte* into, std::byte* other, std::int64_t count) const {
    const Tile sums{into, 0, 1};
    combine_(sums, sums, {other, 0, 1}, sums, 1, count);
  }

  // The tiles' sums merge in pairs of equal weight, as the digits of a binary counter carry, so
  // that the rounding error grows only with the logarithm of the length.
  void reduce_span(Buffers buffers, std::byte* partials, std::int64_t unit, Tile* tiles) const {
    const std::int64_t span = unit & (spans_ - 1);
    const int shift = std::countr_zero(static_cast<std::uint64_t>(spans_));
    const std::int64_t first = nest_.tiles_per_block() * span >> shift;
    const std::int64_t count = (nest_.tiles_per_block() * (span + 1) >> shift) - first;
    std::byte* const scratch = count > 1 ? thread_scratch() : nullptr;
    std::int64_t offset = 0;  // Of the block in a result.
    const auto pending = [&](std::int64_t depth, std::int64_t result) {
      if (depth > 0)
        return scratch + (depth * results_ + result) * LoopNest::kLongestFold * item_size_;
      return sums_of(buffers, partials, span, result) + offset;
    };
    int depth = 0;
    for (std::int64_t index = 0; index < count; ++index) {
      const LoopNest::Extent extent = nest_.seek(buffers, unit >> shift, first + index, tiles);
      const std::int64_t sums = nest_.folds_each_row() ? extent.rows : extent.columns;
      offset = tiles[first_result_].data - buffers[first_result_];
      for (std::int64_t i = 0; program_.adds_sums() && i < results_; ++i)
        std::memset(tiles[first_result_ + i].data = pending(depth, i), 0, sums * item_size_);
      program_.run(tiles, extent);
      const int merges =
          index + 1 == count ? depth : std::countr_one(static_cast<std::uint64_t>(index));
      for (std::int64_t i = 0; i < results_; ++i) {
        if (!program_.adds_sums())
          fold_(pending(depth, i), tiles[program_.folded(i)], extent.rows, extent.columns);
        for (int from = depth; from > depth - merges; --from)
          merge(pending(from - 1, i), pending(from, i), sums);
      }
      depth += 1 - merges;
    }
  }

  LoopNest nest_;
  TileProgram program_;
  FoldFunction fold_;
  TileFunction combine_;
  std::size_t first_result_;
  std::int64_t results_;
  std::int64_t item_size_;
  std::int64_t result_count_;
  std::int64_t spans_ = 1;  // A power of two.
};

Ref<Kernel> make_reduction(const KernelCall& call, std::vector<Instruction> program,
                           SmallVector<int, 2> kept) {
  const Shape& shape = call.input(0).shape;
  const Shape& axes = call.attributes.integers(0);
  const DType dtype = call.result().dtype;
  const Layout result =
      Layout::dense({dtype, reduced_shape(shape, axes, /*keepdims=*/true)}).broadcast(shape);
  LayoutRefs operands = call.inputs;
  operands.resize(operands.size() + kept.size(), &result);
  LoopNest nest(operands, axes);
  if (!nest.reduces()) {
    for (int& value : kept) {
      program.push_back({&kCopy, dtype, {value}});
      value = static_cast<int>(call.inputs.size() + program.size()) - 1;
    }
    return make_ref<MapKernel>(operands, program, kept);
  }
  const TileOp combine = find_tile_op(*call.op.combine, dtype, dtype);
  const bool of_sizes = kept.size() == 1 && !program.empty() && program.back().op == &kAbs &&
                        nest.folds_each_row() && combine.fold_sizes_in_each_row != nullptr;
  if (of_sizes) {
    kept[0] = program.back().arguments[0];
    program.pop_back();
  }
  return make_ref<ReductionKernel>(operands, program, kept, std::move(nest), combine, of_sizes,
                                   &call.op == &kSum && !of_sizes, call.result().count());
}

}  // namespace

Ref<Kernel> make_loop_kernel(const KernelCall& call, std::span<const Instruction> program,
                             SmallVector<int, 2> kept) {
  // Of the reductions, only a sum may be of nothing.
  if (call.input(0).count() == 0) return make_zero_kernel(call);
  if (kept.empty()) kept = {static_cast<int>(call.inputs.size() + program.size()) - 1};
  if (call.op.kind == OpKind::kReduction)
    return make_reduction(call, {program.begin(), program.end()}, std::move(kept));
  LayoutRefs operands = call.inputs;
  operands.append(call.results.begin(), call.results.end());
  return make_ref<MapKernel>(operands, program, kept);
}

Ref<Kernel> make_copy_kernel(const Layout& from, const Layout& to) {
  const Instruction copy{&kCopy, from.dtype, {0}};
  Ref<Kernel> general = make_loop_kernel({kCopy, {}, {&from}, {&to}}, {&copy, 1});
  const bool is_one_short_run = from.count() > 0 && from.is_dense() && to.is_dense() &&
                                general->work().tasks(kMaxThreads) == 1;
  if (!is_one_short_run) return general;
  return make_kernel(general->work(), [bytes = from.bytes()](Buffers buffers, const Work&) {
    std::memcpy(buffers[1], buffers[0], bytes);
  });
}

}  // namespace reel::internal::cpu
