#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "reel/backends/cpu/loops/tile.h"
#include "reel/graph/plan/plan.h"

// Machine code for a run of cheap ops. Their values stay in the processor's registers, where tile
// functions would store each one and load it again. The results have the bits of those functions.
namespace reel::internal::cpu {

// Whether the instruction set in use is AVX2 or better, and the system lets a program run code that
// it has made.
bool can_make_machine_loops();

// Whether a machine loop can hold an op. `dtype` is that of its result.
bool suits_machine_loop(const Op& op, DType last_argument, DType dtype);

struct MachineOperand {
  std::size_t slot;  // Which of a call's tiles has its address.
  DType dtype;
  Tile strides;
};

class MachineLoop {
 public:
  // How many values a program may need at once, beside the one that it is computing.
  static constexpr int kMostLiveValues = 8;

  MachineLoop() = default;

  // `operands` are the inputs and then the results, and `kept` is the value for each result. An
  // instruction of kSum, of which there may be four, adds its argument to its result, whose stride
  // along the rows or along the columns is 0. Every call's columns are a multiple of `granule`.
  MachineLoop(std::span<const MachineOperand> operands, std::span<const Instruction> program,
              std::span<const int> kept, std::int64_t granule);

  void operator()(const Tile* tiles, std::int64_t rows, std::int64_t columns) const {
    function_(tiles, rows, columns);
  }

 private:
  void (*function_)(const Tile* tiles, std::int64_t rows, std::int64_t columns) = nullptr;
  std::shared_ptr<const void> pages_;
};

}  // namespace reel::internal::cpu
