#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "reel/training/nn/module.h"

namespace reel {
namespace nn {

struct RecurrentOptions {
  std::int64_t layers = 1;
  bool bias = true;
  double dropout = 0;  // Between layers, in training mode.
  bool bidirectional = false;
};

struct RNNOptions {
  std::int64_t layers = 1;
  bool bias = true;
  double dropout = 0;  // Between layers, in training mode.
  bool bidirectional = false;
  bool relu = false;  // Whether the hidden state goes through `relu` in place of `tanh`.
};

struct CellOptions {
  bool bias = true;
};

struct RNNCellOptions {
  bool bias = true;
  bool relu = false;  // Whether the hidden state goes through `relu` in place of `tanh`.
};

}  // namespace nn

namespace internal {

enum class Cell : std::uint8_t;

// What the recurrent layers and cells share: their weights, and the walk over layers and
// directions.
class Recurrent : public nn::Module {
 protected:
  // The hidden state comes first. An undefined tensor stands for zeros.
  using State = std::vector<Tensor>;

  // A layer, and a lone cell, whose parameters' names have no suffix.
  Recurrent(const char* name, Cell cell, std::int64_t inputs, std::int64_t hidden,
            const nn::RecurrentOptions& options);
  Recurrent(const char* name, Cell cell, std::int64_t inputs, std::int64_t hidden, bool bias);

  // Returns the output for all of time, and replaces `state`.
  Tensor run(const Tensor& x, State& state, const Tensor& lengths) const;
  // The state after one time step.
  State step(const Tensor& x, State state) const;

 private:
  struct Weights {
    Variable input;
    Variable hidden;
    std::optional<Variable> input_bias;
    std::optional<Variable> hidden_bias;
  };

  void add_weights(const std::string& suffix, std::int64_t inputs, std::int64_t hidden);
  void fill_state(State& state, const Shape& shape, const Tensor& x) const;
  Tensor run_batch(const Tensor& x, State& state, const Tensor& lengths) const;

  const char* name_;
  Cell cell_;
  std::vector<Weights> weights_;  // By layer, and then by direction.
  nn::RecurrentOptions options_;
};

}  // namespace internal

// The layers take `[batch, time, inputs]` and give `[batch, time, directions * hidden]`. A state is
// `[layers * directions, batch, hidden]`, and zeros unless given. The batch may be left out of all
// three. `lengths` has an integer for each sequence, after which it is padding: there the output is
// zero, and the state does not change.
//
// The cells take one time step, from `[..., inputs]` and a state of `[..., hidden]`.
namespace nn {

// What an LSTM carries from one time step to the next.
struct LSTMState {
  Tensor hidden = {};
  Tensor cell = {};
};

// Each time step's output of an LSTM, and its last state.
struct LSTMResult {
  Tensor output;
  LSTMState state;
};

// Long short-term memory.
class LSTM : public internal::Recurrent {
 public:
  LSTM(std::int64_t inputs, std::int64_t hidden, const RecurrentOptions& options = {});
  LSTMResult operator()(const Tensor& x, const LSTMState& state = {},
                        const Tensor& lengths = {}) const;
  LSTM clone() const { return nn::clone(*this); }
};

class LSTMCell : public internal::Recurrent {
 public:
  LSTMCell(std::int64_t inputs, std::int64_t hidden, const CellOptions& options = {});
  LSTMState operator()(const Tensor& x, const LSTMState& state = {}) const;
  LSTMCell clone() const { return nn::clone(*this); }
};

// Each time step's output of a GRU or an RNN, and its last state.
struct GRUResult {
  Tensor output;
  Tensor hidden;
};
using RNNResult = GRUResult;

// Gated recurrent units.
class GRU : public internal::Recurrent {
 public:
  GRU(std::int64_t inputs, std::int64_t hidden, const RecurrentOptions& options = {});
  GRUResult operator()(const Tensor& x, const Tensor& hidden = {},
                       const Tensor& lengths = {}) const;
  GRU clone() const { return nn::clone(*this); }
};

class GRUCell : public internal::Recurrent {
 public:
  GRUCell(std::int64_t inputs, std::int64_t hidden, const CellOptions& options = {});
  Tensor operator()(const Tensor& x, const Tensor& hidden = {}) const {
    return step(x, {hidden})[0];
  }
  GRUCell clone() const { return nn::clone(*this); }
};

// Elman's plain recurrent network.
class RNN : public internal::Recurrent {
 public:
  RNN(std::int64_t inputs, std::int64_t hidden, const RNNOptions& options = {});
  RNNResult operator()(const Tensor& x, const Tensor& hidden = {},
                       const Tensor& lengths = {}) const;
  RNN clone() const { return nn::clone(*this); }
};

class RNNCell : public internal::Recurrent {
 public:
  RNNCell(std::int64_t inputs, std::int64_t hidden, const RNNCellOptions& options = {});
  Tensor operator()(const Tensor& x, const Tensor& hidden = {}) const {
    return step(x, {hidden})[0];
  }
  RNNCell clone() const { return nn::clone(*this); }
};

}  // namespace nn
}  // namespace reel
