#include "reel/backends/cpu/loops/tile_program.h"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>
#include <vector>

#include "reel/core/base/memory_pool.h"
#include "reel/core/ir/primitives.h"

namespace reel::internal::cpu {
namespace {

constexpr std::int64_t kLargestTile = 8192;

// A machine loop adds one term after another, so it takes smaller tiles to be as accurate.
constexpr std::int64_t kMostAddedRows = 64;
constexpr std::int64_t kMostAddedColumns = 1024;

// On fewer elements, a single op is not worth the microseconds that its machine code takes to make.
constexpr std::int64_t kLeastForOneOp = 1 << 15;

// Rough nanoseconds for an op of a machine loop on one element, and for an operand that it streams.
constexpr double kMachineOpNanoseconds = 0.02;
constexpr double kStreamNanoseconds = 0.03;

}  // namespace

// Makes the commands. Each value that is stored has a register of its own for the time being,
// unless it is a result.
class TileProgram::Translator {
 public:
  Translator(TileProgram& target, const LayoutRefs& operands, std::span<const Instruction> program,
             std::span<const int> kept, const LoopNest& nest, bool is_sum)
      : target_(target),
        inputs_(static_cast<int>(operands.size() - kept.size())),
        program_(program.begin(), program.end()),
        next_register_(target.first_register_),
        is_large_(operands[0]->count() >= kLeastForOneOp) {
    const bool adds = is_sum && !program.empty() && operands.back()->dtype == DType::kF32 &&
                      can_make_machine_loops();
    for (int i = 0; i < inputs_; ++i) values_.push_back({operands[i]->dtype, static_cast<Slot>(i)});
    for (const Instruction& instruction : program) values_.push_back({instruction.dtype});
    for (std::size_t i = 0; i < kept.size(); ++i) {
      const auto result = static_cast<Slot>(inputs_ + i);
      if (adds) {
        program_.push_back({&kSum, DType::kF32, {kept[i]}});
        values_.push_back({DType::kF32, result});
        target.slots_[result] = nest.folds_each_row() ? Tile{nullptr, 1, 0} : Tile{nullptr, 0, 1};
      } else if (!nest.reduces()) {
        values_[kept[i]].slot = result;
      }
    }
    const std::span folded = nest.reduces() && !adds ? kept : std::span<const int>();
    for (int value = inputs_; value < std::ssize(values_); ++value) {
      for (const int argument : maker(value).arguments) values_[argument].last_reader = value;
    }
    for (const int value : folded) values_[value].last_reader = static_cast<int>(values_.size());

    translate();
    for (const int value : folded) {
      if (stride_of(value) != 1) gather(value);
      target.folded_.push_back(slot_of(value));
    }
  }

  std::int64_t widest_item() const {
    std::int64_t widest = 1;
    for (const Value& value : values_) widest = std::max(widest, item_size(value.dtype));
    return widest;
  }

  // Once the slots have their last numbers and strides.
  void make_machine_loops(std::int64_t granule) {
    for (Draft& draft : drafts_) {
      Command& command = target_.commands_[draft.command];
      std::vector<MachineOperand> operands;
      for (const auto* slots : {&command.arguments, &command.results}) {
        for (const Slot slot : *slots)
          operands.push_back({slot, draft.dtypes[operands.size()], target_.slots_[slot]});
      }
      command.loop = MachineLoop(operands, draft.program, draft.kept, granule);
    }
  }

 private:
  struct Value {
    DType dtype;
    std::optional<Slot> slot = {};
    int last_reader = 0;
  };

  // What a command's machine loop is made from.
  struct Draft {
    std::size_t command;
    std::vector<DType> dtypes = {};
    std::vector<Instruction> program = {};
    std::vector<int> kept = {};
  };

  const Instruction& maker(int value) const { return program_[value - inputs_]; }

  Slot slot_of(int value) {
    std::optional<Slot>& slot = values_[value].slot;
    return slot ? *slot : slot.emplace(next_register_++);
  }

  std::int64_t stride_of(int value) {
    return value < inputs_ && slot_of(value) < inputs_ ? target_.slots_[value].column_stride : 1;
  }

  // The commands keep the order of the instructions, since a result may be the tile of an input.
  void translate() {
    int first = inputs_;  // Of the run of ops that suit a machine loop.
    for (int value = inputs_; value < std::ssize(values_); ++value) {
      const auto& [op, dtype, arguments] = maker(value);
      for (const int argument : arguments) {
        if (op != &kCopy && stride_of(argument) != 0 && stride_of(argument) != 1) gather(argument);
      }
      const bool suits = suits_machine_loop(*op, values_[arguments.back()].dtype, dtype) &&
                         can_make_machine_loops();
      const auto live = std::count_if(values_.begin() + first, values_.begin() + value,
                                      [&](const Value& made) { return made.last_reader > value; });
      if (!suits || live > MachineLoop::kMostLiveValues)
        add_run(std::exchange(first, value), value);
      if (!suits) add_map(first++);
    }
    add_run(first, static_cast<int>(values_.size()));
  }

  void gather(int input) {
    const TileOp copy = copy_tile(values_[input].dtype);
    target_.nanoseconds_ += 4 * copy.nanoseconds;
    const Slot from = slot_of(input);
    values_[input].slot.reset();
    target_.commands_.push_back({copy.map, {from, from, from}, {slot_of(input)}});
  }

  void add_map(int value) {
    const auto& [op, dtype, arguments] = maker(value);
    const TileOp tile_op = find_tile_op(*op, values_[arguments.back()].dtype, dtype);
    target_.nanoseconds_ += tile_op.nanoseconds;
    Command command{tile_op.map, {}, {slot_of(value)}};
    for (std::size_t i = 0; i < 3; ++i)
      command.arguments.push_back(slot_of(arguments[std::min(i, arguments.size() - 1)]));
    target_.commands_.push_back(std::move(command));
  }

  // One machine loop for the values from `first` up to `end`.
  void add_run(int first, int end) {
    if (first == end) return;
    if (first + 1 == end && !is_large_ && maker(first).op != &kSum) return add_map(first);
    Command command;
    Draft draft{target_.commands_.size()};
    std::vector<int> numbered;  // The values that it reads, and then those that it makes.
    for (int value = first; value < end; ++value) {
      for (const int argument : maker(value).arguments) {
        if (argument >= first || std::ranges::count(numbered, argument) > 0) continue;
        numbered.push_back(argument);
        command.arguments.push_back(slot_of(argument));
        draft.dtypes.push_back(values_[argument].dtype);
        if (stride_of(argument) == 1) target_.nanoseconds_ += kStreamNanoseconds;
      }
    }
    for (int value = first; value < end; ++value) {
      for (int& argument : draft.program.emplace_back(maker(value)).arguments)
        argument = static_cast<int>(std::ranges::find(numbered, argument) - numbered.begin());
      if (values_[value].slot || values_[value].last_reader >= end) {
        draft.kept.push_back(static_cast<int>(numbered.size()));
        command.results.push_back(slot_of(value));
        draft.dtypes.push_back(values_[value].dtype);
        target_.nanoseconds_ += kStreamNanoseconds;
      }
      numbered.push_back(value);
      target_.nanoseconds_ += kMachineOpNanoseconds;
    }
    target_.commands_.push_back(std::move(command));
    drafts_.push_back(std::move(draft));
  }

  TileProgram& target_;
  int inputs_;
  std::vector<Instruction> program_;
  std::vector<Value> values_;
  std::vector<Draft> drafts_;
  Slot next_register_;
  bool is_large_;
};

TileProgram::TileProgram(const LayoutRefs& operands, std::span<const Instruction> program,
                         std::span<const int> kept, LoopNest& nest, bool is_sum)
    : first_register_(static_cast<Slot>(operands.size())) {
  for (std::size_t i = 0; i < operands.size(); ++i) slots_.push_back(nest.strides(i));
  Translator translator(*this, operands, program, kept, nest, is_sum);
  const std::int64_t registers = share_registers();
  register_bytes_ =
      kRegisterBytes / std::max<std::int64_t>(registers, 1) & -std::int64_t{kCacheLine};
  const std::int64_t capacity =
      registers == 0 ? kLargestTile
                     : std::min(kLargestTile, register_bytes_ / translator.widest_item());
  const std::int64_t most_added = nest.folds_each_row() ? kMostAddedColumns : kMostAddedRows;
  nest.cut(capacity, adds_sums() ? most_added : kLongestRun);
  slots_.resize(operands.size() + registers, {nullptr, nest.full_tile().columns, 1});

  const auto is_flat = [&](Slot slot) {
    return slots_[slot].row_stride == nest.full_tile().columns * slots_[slot].column_stride;
  };
  for (Command& command : commands_) {
    command.flat = nest.spans_columns() && std::ranges::all_of(command.results, is_flat) &&
                   std::ranges::all_of(command.arguments, is_flat);
  }
  translator.make_machine_loops(nest.column_granule());
}

std::int64_t TileProgram::share_registers() {
  std::array<std::size_t, kMostSlots> last_use;
  std::array<Slot, kMostSlots> renamed{};
  for (std::size_t i = 0; i < commands_.size(); ++i) {
    for (const Slot argument : commands_[i].arguments) last_use[argument] = i;
  }
  for (const Slot slot : folded_) last_use[slot] = commands_.size();

  SmallVector<Slot, 16> free;
  std::int64_t count = 0;
  for (std::size_t i = 0; i < commands_.size(); ++i) {
    Command& command = commands_[i];
    for (Slot& result : command.results) {
      if (result < first_register_) continue;
      if (free.empty()) free.push_back(static_cast<Slot>(first_register_ + count++));
      result = renamed[result] = free.back();
      free.pop_back();
    }
    for (Slot& argument : command.arguments) {
      if (argument < first_register_) continue;
      const bool dies = last_use[argument] == i;
      argument = renamed[argument];
      if (dies && std::ranges::count(free, argument) == 0) free.push_back(argument);
    }
  }
  for (Slot& slot : folded_) slot = slot >= first_register_ ? renamed[slot] : slot;
  return count;
}

}  // namespace reel::internal::cpu
