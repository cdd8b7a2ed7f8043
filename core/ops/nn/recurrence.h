#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "reel/core/ir/primitives.h"

// Recurrent cells, with PyTorch's formulas and order of gates, and their walk through time.
namespace reel::internal {

enum class Cell : std::uint8_t { kRnnTanh, kRnnRelu, kGru, kLstm };

// How many times the hidden size the rows of a cell's weights are, and how many tensors its state
// has.
constexpr std::int64_t gate_count(Cell cell) {
  return cell == Cell::kLstm ? 4 : (cell == Cell::kGru ? 3 : 1);
}
constexpr std::size_t state_count(Cell cell) { return cell == Cell::kLstm ? 2 : 1; }

// The next state, from what the input and the hidden state each give to the gates. The hidden state
// comes first.
Tensors advance(Cell cell, const Tensor& from_input, const Tensor& from_hidden,
                std::span<const Tensor> state);

// kRecurrence takes these inputs, then the state, and then perhaps the i32 lengths. Its attributes
// are the Cell's number and whether it starts from the last step. It gives the hidden state of each
// step, and then the last state.
struct RecurrenceInput {
  enum : std::uint8_t {
    kX,  // [time, batch, inputs]
    kInputWeight,
    kHiddenWeight,
    kInputBias,
    kHiddenBias,
    kState,  // Each part is [batch, hidden].
  };
};

// Sequences of `[time, batch, ...]` that may each end in padding.
class PaddedSteps {
 public:
  // `lengths` may be undefined. One that is negative or above the time is a kIndex error.
  PaddedSteps(const Tensor& x, const Tensor& lengths);

  // The input, with zeros for its padding.
  const Tensor& input() const { return input_; }

  // Gives the hidden state of each step, with zeros for the padding, and then the last state.
  // `next` takes the state and one step of `steps`.
  Tensors sweep(const std::function<Tensors(std::span<const Tensor>, const Tensor&)>& next,
                const Tensor& steps, std::span<const Tensor> state, bool reverse) const;

 private:
  Tensor is_real_;  // [time, batch, 1]
  Tensor input_;
};

// `lengths`, with an error when the op runs unless each is from 0 to `time`.
Tensor checked_lengths(const Tensor& lengths, std::int64_t time);

}  // namespace reel::internal
