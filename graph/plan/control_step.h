#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "reel/core/ops/control/operands.h"
#include "reel/graph/plan/plan.h"

namespace reel::internal {

// How a step that has bodies runs them, on any backend. A turn copies nothing: its plan is bound to
// its own parts of the sequences and the stacks, and the carries alternate between two buffers,
// unless the body writes them in place.
class ControlStep {
 public:
  explicit ControlStep(const Step& step);

  // The memory that it needs for the second buffer of each carry, after which the arena of a body
  // may follow.
  std::int64_t spare_bytes() const { return spare_bytes_; }

  // How many times a call runs a body, where a loop on a value counts as one.
  double runs() const { return op_ == &kScan ? static_cast<double>(turns_) : 1; }

  // `operands` holds the address of each input and then of each result. The machine has
  // `run(body, bound)`, `is_true(address)` and `copy(from, to, bytes)`.
  template <typename Address, typename Machine>
  void run(const Address* operands, Address spare, const Machine& machine) const {
    const std::span<const Address> all(operands, inputs_ + results_);
    if (op_ == &kCond) return machine.run(machine.is_true(all[0]) ? 0 : 1, all.subspan(1));
    if (op_ == &kRecompute) return machine.run(0, all);

    SmallVector<Address, 64> bound(all.begin(), all.end());
    const std::size_t carries = carries_.size();
    for (std::size_t i = 0; i < carries; ++i) {
      if (!carries_[i].is_in_place) continue;
      bound[i] = all[inputs_ + i];
      if (carries_[i].bytes > 0) machine.copy(all[i], bound[i], carries_[i].bytes);
    }
    for (std::int64_t turn = 0; op_ == &kWhile ? machine.is_true(bound[0]) : turn < turns_;
         ++turn) {
      if (turn == turns_) fail_max_turns(turns_);
      const std::int64_t position = reverse_ ? turns_ - 1 - turn : turn;
      for (const auto& [operand, bytes] : sliced_) bound[operand] = all[operand] + position * bytes;
      // The last turn of a scan writes its results.
      const bool is_spare = (turn & 1) == (turns_ & 1);
      for (std::size_t i = 0; i < carries; ++i)
        bound[inputs_ + i] =
            is_spare && !carries_[i].is_in_place ? spare + carries_[i].offset : all[inputs_ + i];
      machine.run(0, std::span<const Address>(bound));
      std::copy_n(bound.begin() + inputs_, carries, bound.begin());
    }
    for (std::size_t i = 0; i < carries; ++i) {
      if (bound[i] != all[inputs_ + i] && carries_[i].bytes > 0)
        machine.copy(bound[i], all[inputs_ + i], carries_[i].bytes);
    }
  }

 private:
  struct Carry {
    std::int64_t offset;  // In the spare memory.
    std::int64_t bytes;
    bool is_in_place;
  };

  // A sequence or a stack, with the size of one turn's part.
  struct Sliced {
    std::size_t operand;
    std::int64_t bytes;
  };

  const Op* op_;
  std::size_t inputs_;
  std::size_t results_;
  std::int64_t turns_ = 0;
  bool reverse_ = false;
  std::vector<Carry> carries_;
  std::vector<Sliced> sliced_;
  std::int64_t spare_bytes_ = 0;
};

}  // namespace reel::internal
