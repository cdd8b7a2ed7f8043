#include "reel/backends/cpu/loops/loop_kernel.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "reel/backends/cpu/loops/loop_nest.h"
#include "reel/backends/cpu/thread_state.h"
#include "reel/core/base/platform/threads.h"
#include "reel/core/ir/primitives.h"
#include "reel/core/ops/reduction.h"

namespace reel::internal::cpu {
namespace {

// Registers hold a program's values between its ops. Together they take half a first-level cache.
constexpr std::int64_t kRegisterBytes = 16 << 10;
constexpr std::int64_t kLargestTile = 8192;
constexpr double kCallNanoseconds = 10;

// Slots are tiles: first the inputs, then the result, then the registers.
using Slot = std::uint8_t;
constexpr std::size_t kMostSlots = 256;

struct Command {
  TileFunction map;
  Slot result;
  std::array<Slot, 3> arguments;
  bool flat;  // Whether the rows of each of those follow one another, and so can be run as one.
};

class LoopKernel final : public Kernel {
 public:
  LoopKernel(const LayoutRefs& operands, const Shape& reduced_axes, const Op* combine,
             std::span<const Instruction> program)
      : nest_(operands, reduced_axes), result_size_(item_size(operands.back()->dtype)) {
    for (std::size_t i = 0; i < operands.size(); ++i) slots_.push_back(nest_.strides(i));
    double nanoseconds = 0;
    if (nest_.reduces()) {
      const TileOp op = find_tile_op(*combine, operands.back()->dtype, operands.back()->dtype);
      fold_ = nest_.folds_each_row() ? op.fold_each_row : op.fold_each_column;
      // Every instruction feeds a later one, so a last `abs` takes the value before it.
      if (nest_.folds_each_row() && op.fold_sizes_in_each_row != nullptr && !program.empty() &&
          program.back().op == &kAbs) {
        fold_ = op.fold_sizes_in_each_row;
        program = program.first(program.size() - 1);
      }
      combine_ = op.map;
      nanoseconds += op.nanoseconds;
    }
    nanoseconds += translate(operands, program);
    lay_out_registers(operands);
    work_ = {nest_.blocks(), nanoseconds * static_cast<double>(operands[0]->count()) +
                                 kCallNanoseconds * static_cast<double>(commands_.size() + 1)};
  }

  void run(Buffers buffers) const override {
    work_.run([&](std::int64_t begin, std::int64_t end) { run_blocks(buffers, begin, end); });
  }

 private:
  Slot result_slot() const { return first_register_ - 1; }

  // Appends a command that writes a new register, for the time being one of its own.
  Slot emit(const TileOp& op, const std::array<Slot, 3>& arguments) {
    commands_.push_back({op.map, static_cast<Slot>(first_register_ + commands_.size()), arguments});
    return commands_.back().result;
  }

  // Makes the commands, and returns their time for one element.
  double translate(const LayoutRefs& operands, std::span<const Instruction> program) {
    first_register_ = static_cast<Slot>(operands.size());
    SmallVector<Slot, 16> slots;
    SmallVector<DType, 16> dtypes;
    for (Slot input = 0; input < result_slot(); ++input) {
      slots.push_back(input);
      dtypes.push_back(operands[input]->dtype);
    }
    double nanoseconds = 0;
    const auto gather = [&](std::size_t value) {
      const TileOp copy = copy_tile(dtypes[value]);
      nanoseconds += 4 * copy.nanoseconds;
      slots[value] = emit(copy, {slots[value], slots[value], slots[value]});
    };
    const auto stride_of = [&](std::size_t value) {
      return slots[value] < result_slot() ? slots_[slots[value]].column_stride : 1;
    };

    for (const auto& [op, dtype, values] : program) {
      std::array<Slot, 3> arguments{};
      for (std::size_t i = 0; i < arguments.size(); ++i) {
        const int value = values[std::min(i, values.size() - 1)];
        if (op != &kCopy && stride_of(value) != 0 && stride_of(value) != 1) gather(value);
        arguments[i] = slots[value];
      }
      const TileOp tile_op = find_tile_op(*op, dtypes[values.back()], dtype);
      nanoseconds += tile_op.nanoseconds;
      slots.push_back(emit(tile_op, arguments));
      dtypes.push_back(dtype);
    }
    if (program.empty() && (!nest_.reduces() || stride_of(0) != 1)) gather(0);
    if (!nest_.reduces()) commands_.back().result = result_slot();
    folded_ = nest_.reduces() ? slots.back() : result_slot();
    for (const DType dtype : dtypes) widest_ = std::max(widest_, item_size(dtype));
    return nanoseconds;
  }

  // Lets values that are never needed together share a register, and sizes the tiles to match.
  void lay_out_registers(const LayoutRefs& operands) {
    std::array<Slot, kMostSlots> last_use;
    std::array<Slot, kMostSlots> renamed{};
    for (std::size_t i = 0; i < commands_.size(); ++i) {
      for (const Slot argument : commands_[i].arguments) last_use[argument] = static_cast<Slot>(i);
    }
    SmallVector<Slot, 16> free;
    std::size_t slot_count = operands.size();
    for (std::size_t i = 0; i < commands_.size(); ++i) {
      Command& command = commands_[i];
      if (command.result >= first_register_) {
        if (free.empty()) free.push_back(static_cast<Slot>(slot_count++));
        command.result = renamed[command.result] = free.back();
        free.pop_back();
      }
      for (Slot& argument : command.arguments) {
        if (argument < first_register_) continue;
        const bool dies = last_use[argument] == i;
        argument = renamed[argument];
        if (dies && std::ranges::count(free, argument) == 0) free.push_back(argument);
      }
    }
    if (folded_ >= first_register_) folded_ = renamed[folded_];

    const auto registers = static_cast<std::int64_t>(slot_count - operands.size());
    register_bytes_ =
        kRegisterBytes / std::max<std::int64_t>(registers, 1) & -std::int64_t{kCacheLine};
    nest_.cut(registers == 0 ? kLargestTile : std::min(kLargestTile, register_bytes_ / widest_));
    slots_.resize(slot_count, {nullptr, nest_.full_tile().columns, 1});

    const auto is_flat = [&](Slot slot) {
      return slots_[slot].row_stride == nest_.full_tile().columns * slots_[slot].column_stride;
    };
    for (Command& command : commands_) {
      command.flat = nest_.spans_columns() && is_flat(command.result) &&
                     std::ranges::all_of(command.arguments, is_flat);
    }
  }

  void execute(const Tile* tiles, LoopNest::Extent extent) const {
    for (const auto& [map, result, arguments, flat] : commands_) {
      map(tiles[result], tiles[arguments[0]], tiles[arguments[1]], tiles[arguments[2]],
          flat ? 1 : extent.rows, flat ? extent.rows * extent.columns : extent.columns);
    }
  }

  // Partial results merge in pairs of equal weight, as the digits of a binary counter carry, so
  // that the rounding error of a sum grows only with the logarithm of its length.
  void reduce_block(Buffers buffers, std::int64_t block, Tile* tiles) const {
    const std::int64_t count = nest_.tiles_per_block();
    std::byte* const scratch = count > 1 ? thread_scratch() : nullptr;
    const auto partial = [&](int depth) {
      return Tile{depth == 0 ? tiles[result_slot()].data
                             : scratch + depth * LoopNest::kLongestFold * result_size_,
                  0, 1};
    };
    int depth = 0;
    for (std::int64_t index = 0; index < count; ++index) {
      const LoopNest::Extent extent = nest_.seek(buffers, block, index, tiles);
      execute(tiles, extent);
      fold_(partial(depth++).data, tiles[folded_], extent.rows, extent.columns);
      const int merges =
          index + 1 == count ? depth - 1 : std::countr_one(static_cast<std::uint64_t>(index));
      for (int i = 0; i < merges; ++i, --depth) {
        const Tile into = partial(depth - 2);
        combine_(into, into, partial(depth - 1), into, 1,
                 nest_.folds_each_row() ? extent.rows : extent.columns);
      }
    }
  }

  void run_blocks(Buffers buffers, std::int64_t begin, std::int64_t end) const {
    alignas(kCacheLine) std::array<std::byte, kRegisterBytes> registers;
    std::array<Tile, kMostSlots> tiles;
    for (std::size_t i = 0; i < slots_.size(); ++i) {
      tiles[i] = slots_[i];
      if (i >= first_register_) tiles[i].data = &registers[(i - first_register_) * register_bytes_];
    }
    for (std::int64_t block = begin; block < end; ++block) {
      if (fold_ != nullptr) {
        reduce_block(buffers, block, tiles.data());
      } else {
        execute(tiles.data(), nest_.seek(buffers, block, 0, tiles.data()));
      }
    }
  }

  FoldFunction fold_ = nullptr;
  TileFunction combine_ = nullptr;
  std::int64_t register_bytes_ = 0;
  Slot first_register_ = 0;
  Slot folded_ = 0;
  SmallVector<Command, 2> commands_;
  SmallVector<Tile, 4> slots_;
  LoopNest nest_;
  std::int64_t result_size_;
  std::int64_t widest_ = 1;
};

}  // namespace

Ref<Kernel> make_loop_kernel(const KernelCall& call, std::span<const Instruction> program) {
  // Of the reductions, only a sum may be of nothing.
  if (call.input(0).count() == 0) return make_zero_kernel(call);
  LayoutRefs operands = call.inputs;
  if (call.op.kind != OpKind::kReduction) {
    operands.push_back(&call.result());
    return make_ref<LoopKernel>(operands, Shape(), nullptr, program);
  }
  const Shape& shape = call.input(0).shape;
  const Shape& axes = call.attributes.integers(0);
  const Layout result =
      Layout::dense({call.result().dtype, reduced_shape(shape, axes, /*keepdims=*/true)})
          .broadcast(shape);
  operands.push_back(&result);
  return make_ref<LoopKernel>(operands, axes, call.op.combine, program);
}

Ref<Kernel> make_copy_kernel(const Layout& from, const Layout& to) {
  Ref<Kernel> general = make_loop_kernel({kCopy, {}, {&from}, {&to}}, {});
  const bool is_one_short_run = from.count() > 0 && from.is_dense() && to.is_dense() &&
                                general->work().tasks(kMaxThreads) == 1;
  if (!is_one_short_run) return general;
  return make_kernel(general->work(), [bytes = from.bytes()](Buffers buffers, const Work&) {
    std::memcpy(buffers[1], buffers[0], bytes);
  });
}

}  // namespace reel::internal::cpu
