#pragma once

#include <cstdint>
#include <span>

#include "reel/backends/cpu/loops/loop_nest.h"
#include "reel/backends/cpu/loops/machine_loop.h"
#include "reel/backends/cpu/loops/tile.h"
#include "reel/graph/plan/plan.h"

namespace reel::internal::cpu {

// Slots are the tiles of a loop: first the inputs, then the results, then the registers.
using Slot = std::uint8_t;
inline constexpr std::size_t kMostSlots = 256;

// Registers hold a program's values between its commands. Together they take half a first-level
// cache.
inline constexpr std::int64_t kRegisterBytes = 16 << 10;

// A loop's instructions, as commands over tiles.
class TileProgram {
 public:
  // `operands` are the inputs and then the results, and `kept` is the value for each result. This
  // cuts the nest into tiles to suit its registers. `is_sum` says that the nest's reduction is one.
  TileProgram(const LayoutRefs& operands, std::span<const Instruction> program,
              std::span<const int> kept, LoopNest& nest, bool is_sum = false);

  // Fills in a tile for each slot. Those of the operands get their strides alone.
  void prepare(Tile* tiles, std::byte* registers) const {
    for (std::size_t i = 0; i < slots_.size(); ++i) {
      tiles[i] = slots_[i];
      if (i >= first_register_) tiles[i].data = registers + (i - first_register_) * register_bytes_;
    }
  }

  void run(const Tile* tiles, LoopNest::Extent extent) const {
    for (const Command& command : commands_) {
      const std::int64_t rows = command.flat ? 1 : extent.rows;
      const std::int64_t columns = command.flat ? extent.rows * extent.columns : extent.columns;
      const Slot* given = command.arguments.data();
      if (command.map != nullptr) {
        command.map(tiles[command.results[0]], tiles[given[0]], tiles[given[1]], tiles[given[2]],
                    rows, columns);
      } else {
        command.loop(tiles, rows, columns);
      }
    }
  }

  // In a reduction, whether `run` itself adds the tile's sums to the results' tiles. Otherwise it
  // leaves the value to fold into each result in a slot.
  bool adds_sums() const { return folded_.empty(); }
  Slot folded(std::size_t result) const { return folded_[result]; }

  std::size_t command_count() const { return commands_.size(); }
  double nanoseconds_per_element() const { return nanoseconds_; }

 private:
  // One pass over a tile: a tile function, which takes three arguments, or else a machine loop.
  struct Command {
    TileFunction map = nullptr;
    SmallVector<Slot, 8> arguments = {};
    SmallVector<Slot, 8> results = {};
    // Whether the rows of each of its tiles follow one another, and so can be run as one.
    bool flat = false;
    MachineLoop loop = {};
  };
  class Translator;

  // Lets values that are never needed together share a register, and returns how many that takes.
  std::int64_t share_registers();

  Slot first_register_;
  std::int64_t register_bytes_ = 0;
  SmallVector<Command, 1> commands_;
  SmallVector<Tile, 4> slots_;
  SmallVector<Slot, 4> folded_;
  double nanoseconds_ = 0;
};

}  // namespace reel::internal::cpu
