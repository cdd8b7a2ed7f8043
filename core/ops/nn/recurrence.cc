#include "reel/core/ops/nn/recurrence.h"

#include <algorithm>

#include "reel/core/ops/composite.h"
#include "reel/core/ops/control/control.h"
#include "reel/core/ops/linalg/product.h"
#include "reel/core/ops/nn/activations.h"

namespace reel::internal {
namespace {

Types infer_recurrence(const Call& call) {
  using In = RecurrenceInput;
  const std::int64_t number = call.attributes.integer(0);
  if (number < 0 || number > static_cast<int>(Cell::kLstm))
    call.fail(ErrorKind::kInvalidArgument, "there is no cell ", number);
  const auto cell = static_cast<Cell>(number);
  const std::size_t floats = In::kState + state_count(cell);
  if (call.inputs.size() != floats && call.inputs.size() != floats + 1)
    call.fail(ErrorKind::kInvalidArgument, "takes ", floats,
              " inputs and perhaps the lengths, not ", call.inputs.size());
  const Shape& x = call.shape(In::kX);
  if (x.size() != 3 || call.shape(In::kState).size() != 2)
    call.fail(ErrorKind::kShape, x, " and ", call.shape(In::kState),
              " are not [time,batch,inputs] and [batch,hidden]");

  const std::int64_t hidden = call.shape(In::kState)[1];
  const std::int64_t rows = element_count({gate_count(cell), hidden});
  call.expect_shape(In::kInputWeight, "input weight", {rows, x[2]});
  call.expect_shape(In::kHiddenWeight, "hidden weight", {rows, hidden});
  call.expect_shape(In::kInputBias, "input bias", {rows});
  call.expect_shape(In::kHiddenBias, "hidden bias", {rows});
  if (call.inputs.size() > floats)
    check_type(call.type(floats), {DType::kI32, {x[1]}}, call.op.name, ": the list of lengths");
  Types results = {{call.common_dtype(0, floats), {x[0], x[1], hidden}}};
  for (std::size_t i = In::kState; i < floats; ++i) {
    call.expect_shape(i, "state", {x[1], hidden});
    results.push_back(call.type(i));
  }
  return results;
}

Tensors recurrence_formula(const Attributes& attributes, std::span<const Tensor> in) {
  using In = RecurrenceInput;
  const auto cell = static_cast<Cell>(attributes.integer(0));
  const PaddedSteps steps(in[In::kX], in.back().is<std::int32_t>() ? in.back() : Tensor());
  const auto next = [&](std::span<const Tensor> state, const Tensor& from_input) {
    return advance(cell, from_input, linear(state[0], in[In::kHiddenWeight], in[In::kHiddenBias]),
                   state);
  };
  // The input's share of the gates is one product for all of time.
  return steps.sweep(next, linear(steps.input(), in[In::kInputWeight], in[In::kInputBias]),
                     in.subspan(In::kState, state_count(cell)), attributes.flag(1));
}

}  // namespace

REEL_EARLY const Op kRecurrence({
    .name = "recurrence",
    .arity = OpSpec::kVariadic,
    .attributes = {{"cell", AttributeSpec::kInteger}, {"reverse", AttributeSpec::kFlag}},
    .domain = Domain::kFloats,
    .infer = infer_recurrence,
    .decompose = recurrence_formula,
});

Tensors advance(Cell cell, const Tensor& from_input, const Tensor& from_hidden,
                std::span<const Tensor> state) {
  if (cell == Cell::kLstm) {
    // Input, forget, candidate, output.
    const std::vector<Tensor> gate = split(from_input + from_hidden, 4, -1);
    const Tensor memory = sigmoid(gate[1]) * state[1] + sigmoid(gate[0]) * tanh(gate[2]);
    return {sigmoid(gate[3]) * tanh(memory), memory};
  }
  if (cell == Cell::kGru) {
    // Reset, update, candidate. The reset gate scales the hidden bias too.
    const std::vector<Tensor> input = split(from_input, 3, -1);
    const std::vector<Tensor> hidden = split(from_hidden, 3, -1);
    const Tensor candidate = tanh(input[2] + sigmoid(input[0] + hidden[0]) * hidden[2]);
    return {candidate + sigmoid(input[1] + hidden[1]) * (state[0] - candidate)};
  }
  return {cell == Cell::kRnnRelu ? relu(from_input + from_hidden) : tanh(from_input + from_hidden)};
}

PaddedSteps::PaddedSteps(const Tensor& x, const Tensor& lengths) : input_(x) {
  if (!lengths.defined()) return;
  const Tensor times = expand_dims(arange(x.size(0), DType::kI32, x.device()), 1);
  is_real_ = expand_dims(times < checked_lengths(lengths, x.size(0)), -1);
  input_ = where(is_real_, x, 0);
}

Tensors PaddedSteps::sweep(
    const std::function<Tensors(std::span<const Tensor>, const Tensor&)>& next, const Tensor& steps,
    std::span<const Tensor> state, bool reverse) const {
  const auto turn = [&](std::span<const Tensor> before, std::span<const Tensor> step) {
    Tensors after = next(before, step[0]);
    after.push_back(Tensor(after[0]));
    if (!is_real_.defined()) return after;
    for (std::size_t i = 0; i < before.size(); ++i) after[i] = where(step[1], after[i], before[i]);
    after.back() = where(step[1], after.back(), 0);
    return after;
  };
  const Tensors sequences = is_real_.defined() ? Tensors{steps, is_real_} : Tensors{steps};
  Tensors results = scan_tensors(kRecurrence.name, turn, state, sequences, steps.size(0), reverse);
  std::rotate(results.begin(), results.end() - 1, results.end());
  return results;
}

// The lookup fails for a length that is out of range, as a negative one is made to be.
Tensor checked_lengths(const Tensor& lengths, std::int64_t time) {
  return take(arange(time + 1, DType::kI32, lengths.device()),
              where(lengths < 0, time + 1, lengths), 0);
}

}  // namespace reel::internal
