#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "reel/training/nn/module.h"

namespace reel {
namespace nn {

// For LSTM and GRU.
struct RecurrentOptions {
  std::int64_t layers = 1;
  bool bias = true;
  double dropout = 0;  // Between layers, in training mode.
  bool bidirectional = false;
};

}  // namespace nn

namespace internal {

// What LSTM and GRU share: the weights, and the walk over layers, directions and time.
class Recurrent : public nn::Module {
 protected:
  using State = std::vector<Tensor>;  // The hidden state comes first.

  struct Cell {
    const char* name;
    std::int64_t gates;
    // The next state, from what the input and the hidden state each give to the gates.
    State (*advance)(const Tensor& from_input, const Tensor& from_hidden, const State& state);
  };

  Recurrent(const Cell& cell, std::int64_t inputs, std::int64_t hidden,
            const nn::RecurrentOptions& options);

  // Returns the output, and replaces `state`, whose undefined tensors stand for zeros.
  Tensor run(const Tensor& x, State& state) const;

 private:
  struct Weights {
    Variable input;
    Variable hidden;
    std::optional<Variable> input_bias;
    std::optional<Variable> hidden_bias;
  };

  Tensor sweep(const Tensor& x, const Weights& weights, bool backwards, State& state) const;

  Cell cell_;
  std::vector<Weights> weights_;  // By layer, and then by direction.
  nn::RecurrentOptions options_;
};

}  // namespace internal

// Both layers take `[batch, time, inputs]` and give `[batch, time, directions * hidden]`. A state
// is `[layers * directions, batch, hidden]`, and zeros unless given. The batch may be left out of
// all three. A compiled function holds a copy of the cell for each time step.
namespace nn {

// What an LSTM carries from one time step to the next.
struct LSTMState {
  Tensor hidden = {};
  Tensor cell = {};
};

// Each time step's output, and the last state.
struct LSTMResult {
  Tensor output;
  LSTMState state;
};

// Long short-term memory.
class LSTM : public internal::Recurrent {
 public:
  LSTM(std::int64_t inputs, std::int64_t hidden, const RecurrentOptions& options = {});

  LSTMResult operator()(const Tensor& x, const LSTMState& state = {}) const;

  LSTM clone() const { return nn::clone(*this); }
};

// Each time step's output, and the last state.
struct GRUResult {
  Tensor output;
  Tensor hidden;
};

// Gated recurrent units.
class GRU : public internal::Recurrent {
 public:
  GRU(std::int64_t inputs, std::int64_t hidden, const RecurrentOptions& options = {});

  GRUResult operator()(const Tensor& x, const Tensor& hidden = {}) const;

  GRU clone() const { return nn::clone(*this); }
};

}  // namespace nn
}  // namespace reel
