#include "reel/training/nn/layers/recurrent.h"

#include "reel/core/base/map_each.h"
#include "reel/core/dispatch/apply.h"
#include "reel/core/ops.h"
#include "reel/core/ops/nn/recurrence.h"
#include "reel/training/nn/layers/building.h"

namespace reel {
namespace internal {

Recurrent::Recurrent(const char* name, Cell cell, std::int64_t inputs, std::int64_t hidden,
                     const nn::RecurrentOptions& options)
    : name_(name), cell_(cell), options_(options) {
  sizes(name, {inputs, hidden, options.layers});
  checked_dropout(name, options.dropout);
  const int directions = options.bidirectional ? 2 : 1;
  for (std::int64_t i = 0; i < options.layers * directions; ++i) {
    add_weights(to_text("_l", i / directions, i % directions == 1 ? "_reverse" : ""),
                i < directions ? inputs : directions * hidden, hidden);
  }
  describe(to_text(name, '(', inputs, ", ", hidden,
                   options.layers > 1 ? to_text(", ", options.layers, " layers") : "",
                   options.bidirectional ? ", bidirectional)" : ")"));
}

Recurrent::Recurrent(const char* name, Cell cell, std::int64_t inputs, std::int64_t hidden,
                     bool bias)
    : name_(name), cell_(cell), options_{.bias = bias} {
  sizes(name, {inputs, hidden});
  add_weights("", inputs, hidden);
  describe(to_text(name, '(', inputs, ", ", hidden, ')'));
}

void Recurrent::add_weights(const std::string& suffix, std::int64_t inputs, std::int64_t hidden) {
  const std::int64_t rows = gate_count(cell_) * hidden;
  const auto parameter = [&](const char* name, const Shape& shape) {
    return register_parameter(name + suffix, uniform_for_fan(shape, hidden));
  };
  weights_.push_back(
      {parameter("weight_ih", {rows, inputs}), parameter("weight_hh", {rows, hidden})});
  if (!options_.bias) return;
  weights_.back().input_bias = parameter("bias_ih", {rows});
  weights_.back().hidden_bias = parameter("bias_hh", {rows});
}

void Recurrent::fill_state(State& state, const Shape& shape, const Tensor& x) const {
  for (Tensor& part : state) {
    if (!part.defined()) part = zeros(shape, x.dtype(), x.device());
    if (part.shape() != shape) {
      fail(ErrorKind::kShape, name_, ": the state has shape ", part.shape(), ", expected ", shape,
           " for an input of shape ", x.shape());
    }
  }
}

Recurrent::State Recurrent::step(const Tensor& x, State state) const {
  const nn::LayerScope scope(*this);
  const Weights& weights = weights_[0];
  if (x.rank() == 0 || x.size(-1) != weights.input.size(1)) {
    fail(ErrorKind::kShape, name_, ": the input has shape ", x.shape(), ", expected [...,",
         weights.input.size(1), ']');
  }
  fill_state(state, with_extent(x.shape(), -1, weights.hidden.size(1)), x);
  const Tensors next =
      advance(cell_, linear(x, weights.input, if_any(weights.input_bias)),
              linear(state[0], weights.hidden, if_any(weights.hidden_bias)), state);
  return {next.begin(), next.end()};
}

Tensor Recurrent::run(const Tensor& x, State& state, const Tensor& lengths) const {
  const nn::LayerScope scope(*this);
  const std::int64_t inputs = weights_[0].input.size(1);
  if (x.rank() < 2 || x.rank() > 3 || x.size(-1) != inputs || x.size(-2) == 0) {
    fail(ErrorKind::kShape, name_, ": the input has shape ", x.shape(), ", expected [batch,time,",
         inputs, "], with or without the batch, and some time");
  }
  const Shape batch = sub_shape(x.shape(), 0, x.rank() - 2);
  fill_state(state, joined({{std::ssize(weights_)}, batch, {weights_[0].hidden.size(1)}}), x);
  Tensor counts;
  if (lengths.defined()) {
    check_type(type_of(lengths),
               {is_integer(lengths.dtype()) ? lengths.dtype() : DType::kI32, batch}, name_,
               ": lengths");
    counts = flatten(convert<std::int32_t>(lengths));
  }
  if (x.rank() == 3) return swapaxes(run_batch(swapaxes(x, 0, 1), state, counts), 0, 1);

  for (Tensor& part : state) part = expand_dims(part, 1);
  const Tensor output = run_batch(expand_dims(x, 1), state, counts);
  for (Tensor& part : state) part = squeeze(part, 1);
  return squeeze(output, 1);
}

// Here time is the first axis.
Tensor Recurrent::run_batch(const Tensor& x, State& state, const Tensor& lengths) const {
  std::vector<Tensors> sweeps;
  const auto next_sweep = [&](const Tensor& input, bool reverse) {
    const Weights& weights = weights_[sweeps.size()];
    const auto or_zeros = [&](const std::optional<Variable>& bias) {
      return bias ? Tensor(*bias) : zeros({weights.input.size(0)}, x.dtype(), x.device());
    };
    Tensors operands = {input, weights.input, weights.hidden, or_zeros(weights.input_bias),
                        or_zeros(weights.hidden_bias)};
    for (const Tensor& part : state) operands.push_back(part[std::ssize(sweeps)]);
    if (lengths.defined()) operands.push_back(lengths);
    return sweeps.emplace_back(
        apply_all(kRecurrence, operands, {static_cast<std::int64_t>(cell_), reverse}))[0];
  };
  Tensor output = x;
  for (std::int64_t layer = 0; layer < options_.layers; ++layer) {
    // The mask is drawn in the order of the layer's own input, with the batch first.
    const Tensor input = layer > 0 && is_training() && options_.dropout > 0
                             ? swapaxes(dropout(swapaxes(output, 0, 1), options_.dropout), 0, 1)
                             : output;
    output = next_sweep(input, /*reverse=*/false);
    if (options_.bidirectional) output = concat({output, next_sweep(input, /*reverse=*/true)}, -1);
  }
  for (std::size_t part = 0; part < state.size(); ++part)
    state[part] =
        stack(map_each(sweeps, [&](const Tensors& results) { return results[1 + part]; }));
  return output;
}

}  // namespace internal

namespace nn {

using internal::Cell;

LSTM::LSTM(std::int64_t inputs, std::int64_t hidden, const RecurrentOptions& options)
    : Recurrent("LSTM", Cell::kLstm, inputs, hidden, options) {}

LSTMResult LSTM::operator()(const Tensor& x, const LSTMState& state, const Tensor& lengths) const {
  State parts = {state.hidden, state.cell};
  const Tensor output = run(x, parts, lengths);
  return {output, {parts[0], parts[1]}};
}

LSTMCell::LSTMCell(std::int64_t inputs, std::int64_t hidden, const CellOptions& options)
    : Recurrent("LSTMCell", Cell::kLstm, inputs, hidden, options.bias) {}

LSTMState LSTMCell::operator()(const Tensor& x, const LSTMState& state) const {
  const State next = step(x, {state.hidden, state.cell});
  return {next[0], next[1]};
}

GRU::GRU(std::int64_t inputs, std::int64_t hidden, const RecurrentOptions& options)
    : Recurrent("GRU", Cell::kGru, inputs, hidden, options) {}

GRUResult GRU::operator()(const Tensor& x, const Tensor& hidden, const Tensor& lengths) const {
  State parts = {hidden};
  const Tensor output = run(x, parts, lengths);
  return {output, parts[0]};
}

GRUCell::GRUCell(std::int64_t inputs, std::int64_t hidden, const CellOptions& options)
    : Recurrent("GRUCell", Cell::kGru, inputs, hidden, options.bias) {}

RNN::RNN(std::int64_t inputs, std::int64_t hidden, const RNNOptions& options)
    : Recurrent("RNN", options.relu ? Cell::kRnnRelu : Cell::kRnnTanh, inputs, hidden,
                {options.layers, options.bias, options.dropout, options.bidirectional}) {}

RNNResult RNN::operator()(const Tensor& x, const Tensor& hidden, const Tensor& lengths) const {
  State parts = {hidden};
  const Tensor output = run(x, parts, lengths);
  return {output, parts[0]};
}

RNNCell::RNNCell(std::int64_t inputs, std::int64_t hidden, const RNNCellOptions& options)
    : Recurrent("RNNCell", options.relu ? Cell::kRnnRelu : Cell::kRnnTanh, inputs, hidden,
                options.bias) {}

}  // namespace nn
}  // namespace reel
