// LSTM, GRU and RNN, with ONNX's order of gates, each direction as a scan.

#include "reel/core/base/files/json.h"
#include "reel/core/base/map_each.h"
#include "reel/core/ops.h"
#include "reel/core/ops/composite.h"
#include "reel/core/ops/nn/recurrence.h"
#include "reel/graph/onnx/import/operators.h"
#include "reel/graph/onnx/import/operators/quantized.h"

namespace reel::internal::onnx {
namespace {

using Activation = Tensor (*)(const Tensor&);

Activation activation_named(const std::string& name) {
  if (name == "Sigmoid") return sigmoid;
  if (name == "Tanh") return tanh;
  if (name == "Relu") return relu;
  if (name == "Softplus") return softplus;
  if (name == "Softsign") return [](const Tensor& x) { return x / (1 + abs(x)); };
  if (name == "HardSigmoid") return [](const Tensor& x) { return clip(0.2F * x + 0.5, 0, 1); };
  refuse("its activation ", excerpt(name), " is not supported");
}

// `x` on the nearest of 256 levels across its range.
Tensor on_byte_levels(const Tensor& x) {
  const Outputs parts = quantized_by_range(x);
  return (cast(parts[0], x.dtype()) - cast(parts[2], x.dtype())) * parts[1];
}

// One direction of a layer: its weights, and the functions of its gates.
struct Direction {
  Tensor activated(std::size_t function, const Tensor& x) const {
    return activations[function](bound ? clip(x, -*bound, *bound) : x);
  }

  Tensor from_hidden(const Tensor& hidden) const {
    return linear(is_quantized ? on_byte_levels(hidden) : hidden, weight, bias);
  }

  Tensor weight;
  Tensor bias;       // May be undefined.
  Tensor peepholes;  // May be undefined.
  std::span<const Activation> activations;
  std::optional<double> bound;
  bool variant;  // An LSTM's "input_forget", or a GRU's "linear_before_reset".
  bool is_quantized;
};

// Input, output, forget, candidate.
Tensors lstm_step(const Direction& d, std::span<const Tensor> state, const Tensor& from_input) {
  const std::vector<Tensor> gate = split(from_input + d.from_hidden(state[0]), 4, -1);
  const auto opened = [&](std::size_t i, const Tensor& memory) {
    return d.activated(
        0, d.peepholes.defined() ? gate[i] + split(d.peepholes, 3)[i] * memory : gate[i]);
  };
  const Tensor input = opened(0, state[1]);
  const Tensor memory =
      (d.variant ? 1 - input : opened(2, state[1])) * state[1] + input * d.activated(1, gate[3]);
  return {opened(1, memory) * d.activations[2](memory), memory};
}

// Update, reset, candidate.
Tensors gru_step(const Direction& d, std::span<const Tensor> state, const Tensor& from_input) {
  const std::vector<Tensor> input = split(from_input, 3, -1);
  const std::int64_t cut = 2 * state[0].size(-1);
  const auto by_rows = [&](const Tensor& hidden, std::int64_t start,
                           std::optional<std::int64_t> stop) {
    return linear(hidden, slice(d.weight, 0, start, stop),
                  d.bias.defined() ? slice(d.bias, 0, start, stop) : d.bias);
  };
  const std::vector<Tensor> hidden =
      d.variant ? split(d.from_hidden(state[0]), 3, -1) : split(by_rows(state[0], 0, cut), 2, -1);
  const Tensor reset = d.activated(0, input[1] + hidden[1]);
  const Tensor candidate = d.activated(
      1, input[2] + (d.variant ? reset * hidden[2] : by_rows(reset * state[0], cut, {})));
  return {candidate + d.activated(0, input[0] + hidden[0]) * (state[0] - candidate)};
}

Tensors rnn_step(const Direction& d, std::span<const Tensor> state, const Tensor& from_input) {
  return {d.activated(0, from_input + d.from_hidden(state[0]))};
}

struct CellKind {
  Tensors (*step)(const Direction&, std::span<const Tensor> state, const Tensor& from_input);
  std::int64_t gates;
  std::size_t states;
  Names activations;
  const char* variant;  // The attribute for Direction::variant, or null.
  // Whether the weights are transposed 8-bit integers, and what they multiply is rounded to 8 bits.
  bool is_quantized = false;
};

class RecurrentCall {
 public:
  RecurrentCall(NodeCall& call, const CellKind& kind)
      : call_(call),
        kind_(kind),
        direction_(call.choice("direction", {"forward", "reverse", "bidirectional"})),
        directions_(direction_ == "bidirectional" ? 2 : 1),
        has_batch_first_(call.opset() >= 14 && call.flag("layout")) {
    check_domain(call.type(), Domain::kFloats, call[0].dtype());
    if (call[0].rank() != 3 || call[2].rank() != 3)
      refuse(call[0].shape(), " and ", call[2].shape(), " do not have three axes");
    if (call.opset() < 7) call.flag("output_sequence");  // It only says whether an output is used.
    x_ = in_our_order(widened(call[0]));
    hidden_ = call.integer_or("hidden_size", call[2].size(kind.is_quantized ? 1 : 2));

    Names names = kind.activations;
    if (directions_ == 2)
      names.insert(names.end(), kind.activations.begin(), kind.activations.end());
    const Names& given =
        call.has_attribute("activations") ? call.attribute<Names>("activations") : names;
    if (given.size() < names.size())
      refuse("it has ", given.size(), " activations, expected ", names.size());
    activations_ = map_each(given, activation_named);
  }

  Outputs run() {
    const Tensor lengths = call_.optional(4);
    if (lengths.defined())
      check_type(type_of(lengths), {DType::kI32, {x_.size(1)}}, "its list of lengths");
    const PaddedSteps steps(x_, lengths);
    std::vector<Tensors> sweeps(directions_);
    for (std::int64_t i = 0; i < directions_; ++i) sweeps[i] = sweep(steps, i);

    Outputs results;
    for (std::size_t i = 0; i <= kind_.states; ++i) {
      const Tensor all =
          stack(map_each(sweeps, [&](const Tensors& each) { return each[i]; }), i == 0 ? 1 : 0);
      results.push_back(cast(has_batch_first_ ? moveaxis(all, -2, 0) : all, call_[0].dtype()));
    }
    return results;
  }

 private:
  Tensor in_our_order(const Tensor& x) const { return has_batch_first_ ? swapaxes(x, 0, 1) : x; }

  // One direction's part of an input, which must have this shape, or an undefined tensor.
  Tensor part_of(const Tensor& input, std::string_view role, const Shape& shape,
                 std::int64_t direction) const {
    if (!input.defined()) return input;
    check_type(type_of(input), {call_[0].dtype(), joined({{directions_}, shape})}, "its ", role);
    return widened(input[direction]);
  }

  // Input 1 or 2 as real numbers. The inputs from 8 on are their scales and zero points, for each
  // direction or for each of its rows.
  Tensor weight(std::size_t i) {
    if (!kind_.is_quantized) return call_[i];
    const auto setting = [&](std::size_t input) {
      return reshape(cast(call_[input], DType::kF32), {directions_, -1, 1});
    };
    return (transpose_last(cast(call_[i], DType::kF32)) - setting(7 + 2 * i)) * setting(6 + 2 * i);
  }

  Tensors sweep(const PaddedSteps& steps, std::int64_t direction) {
    const std::int64_t rows = element_count({kind_.gates, hidden_});
    const Tensor input_weight = part_of(weight(1), "input weight", {rows, x_.size(2)}, direction);
    const Tensor both = part_of(call_.optional(3), "bias", {2 * rows}, direction);
    const std::vector<Tensor> biases = both.defined() ? split(both, 2) : std::vector<Tensor>(2);
    const std::size_t functions = kind_.activations.size();
    const Direction own{
        part_of(weight(2), "hidden weight", {rows, hidden_}, direction),
        biases[1],
        kind_.states == 2 ? part_of(call_.optional(7), "peepholes", {3 * hidden_}, direction)
                          : Tensor(),
        std::span(activations_).subspan(direction * functions, functions),
        call_.has_attribute("clip") ? std::optional(call_.real_or("clip", 0)) : std::nullopt,
        kind_.variant != nullptr && call_.flag(kind_.variant),
        kind_.is_quantized};

    Tensors state;
    const Shape shape = {x_.size(1), hidden_};
    for (std::size_t i = 5; i < 5 + kind_.states; ++i) {
      state.push_back(call_.has(i)
                          ? part_of(in_our_order(call_[i]), "first state", shape, direction)
                          : zeros(shape, x_.dtype(), x_.device()));
    }
    return steps.sweep(std::bind_front(kind_.step, own),
                       linear(kind_.is_quantized ? on_byte_levels(steps.input()) : steps.input(),
                              input_weight, biases[0]),
                       state, direction == 1 || direction_ == "reverse");
  }

  NodeCall& call_;
  const CellKind& kind_;
  std::string_view direction_;
  std::int64_t directions_;
  bool has_batch_first_;
  Tensor x_;
  std::int64_t hidden_;
  std::vector<Activation> activations_;
};

auto recurrent(const CellKind& kind) {
  return [kind](NodeCall& call) { return RecurrentCall(call, kind).run(); };
}

}  // namespace

Operators recurrent_operators() {
  return {
      {"GRU", 3, recurrent({gru_step, 3, 1, {"Sigmoid", "Tanh"}, "linear_before_reset"})},
      {"LSTM", 1, recurrent({lstm_step, 4, 2, {"Sigmoid", "Tanh", "Tanh"}, "input_forget"})},
      {"RNN", 1, recurrent({rnn_step, 1, 1, {"Tanh"}, nullptr})},
      {"com.microsoft.DynamicQuantizeLSTM", 0,
       recurrent({lstm_step, 4, 2, {"Sigmoid", "Tanh", "Tanh"}, "input_forget", true})},
  };
}

}  // namespace reel::internal::onnx
