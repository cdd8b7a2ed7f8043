#include "reel/training/nn/layers/recurrent.h"

#include <string>

#include "reel/core/base/map_each.h"
#include "reel/core/ops.h"
#include "reel/core/ops/composite.h"
#include "reel/training/nn/layers/building.h"

namespace reel {
namespace internal {
namespace {

using State = std::vector<Tensor>;

// The gates are in PyTorch's order: input, forget, candidate, output.
State advance_lstm(const Tensor& from_input, const Tensor& from_hidden, const State& state) {
  const std::vector<Tensor> gate = split(from_input + from_hidden, 4, -1);
  const Tensor cell = sigmoid(gate[1]) * state[1] + sigmoid(gate[0]) * tanh(gate[2]);
  return {sigmoid(gate[3]) * tanh(cell), cell};
}

// Reset, update, candidate. The reset gate scales the hidden bias too.
State advance_gru(const Tensor& from_input, const Tensor& from_hidden, const State& state) {
  const std::vector<Tensor> input = split(from_input, 3, -1);
  const std::vector<Tensor> hidden = split(from_hidden, 3, -1);
  const Tensor candidate = tanh(input[2] + sigmoid(input[0] + hidden[0]) * hidden[2]);
  return {candidate + sigmoid(input[1] + hidden[1]) * (state[0] - candidate)};
}

}  // namespace

Recurrent::Recurrent(const Cell& cell, std::int64_t inputs, std::int64_t hidden,
                     const nn::RecurrentOptions& options)
    : cell_(cell), options_(options) {
  sizes(cell.name, {inputs, hidden, options.layers});
  checked_dropout(cell.name, options.dropout);
  const int directions = options.bidirectional ? 2 : 1;
  const std::int64_t rows = cell.gates * hidden;
  for (std::int64_t i = 0; i < options.layers * directions; ++i) {
    const auto parameter = [&](const char* name, const Shape& shape) {
      return register_parameter(
          to_text(name, "_l", i / directions, i % directions == 1 ? "_reverse" : ""),
          uniform_for_fan(shape, hidden));
    };
    weights_.push_back(
        {parameter("weight_ih", {rows, i < directions ? inputs : directions * hidden}),
         parameter("weight_hh", {rows, hidden})});
    if (!options.bias) continue;
    weights_.back().input_bias = parameter("bias_ih", {rows});
    weights_.back().hidden_bias = parameter("bias_hh", {rows});
  }
  describe(to_text(cell.name, '(', inputs, ", ", hidden,
                   options.layers > 1 ? to_text(", ", options.layers, " layers") : "",
                   options.bidirectional ? ", bidirectional)" : ")"));
}

Tensor Recurrent::sweep(const Tensor& x, const Weights& weights, bool backwards,
                        State& state) const {
  // The input's share of the gates is one product for all of time.
  std::vector<Tensor> steps = unstack(linear(x, weights.input, if_any(weights.input_bias)), -2);
  for (std::size_t i = 0; i < steps.size(); ++i) {
    Tensor& step = steps[backwards ? steps.size() - 1 - i : i];
    state =
        cell_.advance(step, linear(state[0], weights.hidden, if_any(weights.hidden_bias)), state);
    step = state[0];
  }
  return stack(steps, -2);
}

Tensor Recurrent::run(const Tensor& x, State& state) const {
  const std::int64_t inputs = weights_[0].input.size(1);
  if (x.rank() < 2 || x.rank() > 3 || x.size(-1) != inputs || x.size(-2) == 0) {
    fail(ErrorKind::kShape, cell_.name, ": the input has shape ", x.shape(),
         ", expected [batch,time,", inputs, "], with or without the batch, and some time");
  }
  const Shape shape = joined({{std::ssize(weights_)},
                              sub_shape(x.shape(), 0, x.rank() - 2),
                              {weights_[0].hidden.size(1)}});
  for (Tensor& part : state) {
    if (!part.defined()) part = zeros(shape, x.dtype(), x.device());
    if (part.shape() != shape) {
      fail(ErrorKind::kShape, cell_.name, ": the state has shape ", part.shape(), ", expected ",
           shape, " for an input of shape ", x.shape());
    }
  }

  std::vector<State> ends;
  const auto next_sweep = [&](const Tensor& input, bool backwards) {
    const std::size_t i = ends.size();
    ends.push_back(map_each(state, [&](const Tensor& part) { return part[i]; }));
    return sweep(input, weights_[i], backwards, ends.back());
  };
  Tensor output = x;
  for (std::int64_t layer = 0; layer < options_.layers; ++layer) {
    const Tensor input = layer > 0 && is_training() ? dropout(output, options_.dropout) : output;
    output = next_sweep(input, /*backwards=*/false);
    if (options_.bidirectional)
      output = concat({output, next_sweep(input, /*backwards=*/true)}, -1);
  }
  for (std::size_t part = 0; part < state.size(); ++part)
    state[part] = stack(map_each(ends, [&](const State& end) { return end[part]; }));
  return output;
}

}  // namespace internal

namespace nn {

LSTM::LSTM(std::int64_t inputs, std::int64_t hidden, const RecurrentOptions& options)
    : Recurrent({"LSTM", 4, internal::advance_lstm}, inputs, hidden, options) {}

LSTMResult LSTM::operator()(const Tensor& x, const LSTMState& state) const {
  State parts = {state.hidden, state.cell};
  const Tensor output = run(x, parts);
  return {output, {parts[0], parts[1]}};
}

GRU::GRU(std::int64_t inputs, std::int64_t hidden, const RecurrentOptions& options)
    : Recurrent({"GRU", 3, internal::advance_gru}, inputs, hidden, options) {}

GRUResult GRU::operator()(const Tensor& x, const Tensor& hidden) const {
  State parts = {hidden};
  const Tensor output = run(x, parts);
  return {output, parts[0]};
}

}  // namespace nn
}  // namespace reel
