// Operators that run a subgraph. Each becomes a loop or a branch of the graph where it can.
// Otherwise it is worked out as the model loads, as a branch on a shape is.

#include "reel/core/ops/control/control.h"

#include <algorithm>
#include <exception>
#include <limits>

#include "reel/core/ops.h"
#include "reel/core/ops/composite.h"
#include "reel/graph/onnx/import/operators.h"

namespace reel::internal::onnx {
namespace {

// With a larger trip count, a Loop counts as having no limit.
constexpr std::int64_t kLargestLimit = 1 << 20;

Tensors as_tensors(std::span<const Tensor> list) { return {list.begin(), list.end()}; }
Outputs as_outputs(std::span<const Tensor> list) { return {list.begin(), list.end()}; }

// `first()`, or if that is refused `second()`. If both are, the error gives both causes.
Outputs either(const std::function<Outputs()>& first, const std::function<Outputs()>& second) {
  try {
    return first();
  } catch (const Error& error) {
    try {
      return second();
    } catch (const Error& other) {
      // An inner operator has often said the same already.
      const std::string_view cause = other.what();
      if (cause.size() > 200 || std::string_view(error.what()).ends_with(cause))
        throw Error(error.kind(), error.what());
      fail(error.kind(), error.what(), "; nor can it be worked out as the model loads: ", cause);
    }
  }
}

Outputs branch(NodeCall& call) {
  const Tensor predicate = as_predicate("its condition", call[0]);
  call.attribute<Subgraph>("then_branch");
  call.attribute<Subgraph>("else_branch");
  const auto chosen = [&] {
    return as_outputs(call.run_subgraph(call.truth_of(call[0]) ? "then_branch" : "else_branch"));
  };
  if (call.is_static(call[0])) return chosen();
  const auto flat = [&](const char* name) {
    return [&call, name] { return as_tensors(call.run_subgraph(name)); };
  };
  return either(
      [&] { return as_outputs(cond_tensors(predicate, flat("then_branch"), flat("else_branch"))); },
      chosen);
}

// A Loop's body takes the turn's number, a condition and the carries. It gives the next condition,
// the next carries, and values to stack. Where the Loop is given no condition, the body's has no
// effect.
class LoopCall {
 public:
  explicit LoopCall(NodeCall& call)
      : call_(call), count_(call.optional(0)), condition_(call.optional(1)) {
    if (!count_.defined() && !condition_.defined())
      refuse("it has neither a trip count nor a condition, and would never end");
    if (count_.defined())
      check_type(type_of(reshape(count_, {})), {DType::kI64, {}}, "its trip count");
    for (std::size_t i = 2; i < call.input_count(); ++i) carries_.push_back(call[i]);
    const std::size_t outputs = call.attribute<Subgraph>("body")->outputs.size();
    if (outputs <= carries_.size())
      refuse("its body has ", outputs, " outputs, for a condition and ", carries_.size(),
             " carries");
    stacks_ = outputs - 1 - carries_.size();
  }

  Outputs run() {
    const auto unrolled = [&] { return unroll(); };
    if (stacks_ > 0) return either([&] { return as_scan(); }, unrolled);
    const auto on_values = [&] { return either([&] { return as_while(); }, unrolled); };
    const bool may_be_fixed = count_.defined() && call_.is_static(count_) &&
                              (!condition_.defined() || call_.is_static(condition_));
    return may_be_fixed ? either([&] { return as_scan(); }, on_values) : on_values();
  }

 private:
  static Tensor first_turn() { return constant("Loop", 0, DType::kI64, Device::cpu()); }

  std::int64_t trip_count() { return std::max<std::int64_t>(call_.integer(0), 0); }

  // The body only ever sees a condition that holds.
  std::vector<Tensor> take_turn(const Tensor& number, std::span<const Tensor> carries) {
    std::vector<Tensor> arguments = {number, holds_};
    arguments.insert(arguments.end(), carries.begin(), carries.end());
    return call_.run_subgraph("body", arguments);
  }

  Outputs as_scan() {
    const char* const kUnknownLength = "the length of what it stacks depends on values";
    if (!count_.defined()) refuse(kUnknownLength);
    const std::int64_t turns =
        !condition_.defined() || call_.truth_of(condition_) ? trip_count() : 0;
    const auto turn = [&](std::span<const Tensor> state, std::span<const Tensor> /*slices*/) {
      Tensors next = as_tensors(take_turn(state[0], state.subspan(1)));
      if (condition_.defined() && !(call_.is_static(next[0]) && call_.truth_of(next[0])))
        refuse(kUnknownLength);
      next[0] = state[0] + 1;
      return next;
    };
    Tensors state = carries_;
    state.insert(state.begin(), first_turn());
    const Tensors results = scan_tensors("Loop", turn, state, {}, turns);
    return as_outputs(std::span(results).subspan(1));
  }

  Outputs as_while() {
    const auto with_counter = [&](const Tensor& condition, const Tensor& number,
                                  std::span<const Tensor> carries) {
      Tensor goes_on = condition_.defined() ? as_predicate("its condition", condition) : holds_;
      if (count_.defined()) goes_on = goes_on & (number < reshape(count_, {}));
      Tensors state = {goes_on, number};
      state.append(carries.begin(), carries.end());
      return state;
    };
    const auto turn = [&](std::span<const Tensor> state, std::span<const Tensor> /*slices*/) {
      const std::vector<Tensor> next = take_turn(state[1], state.subspan(2));
      return with_counter(next[0], state[1] + 1, std::span(next).subspan(1));
    };
    std::optional<std::int64_t> limit;
    if (count_.defined() && call_.is_static(count_) && trip_count() <= kLargestLimit)
      limit = trip_count();
    const Tensors results =
        while_tensors(turn, with_counter(condition_, first_turn(), carries_), limit);
    return as_outputs(std::span(results).subspan(2));
  }

  // For a body whose shapes change from turn to turn.
  Outputs unroll() {
    const std::int64_t most =
        count_.defined() ? trip_count() : std::numeric_limits<std::int64_t>::max();
    Outputs results = as_outputs(carries_);
    std::vector<std::vector<Tensor>> stacks(stacks_);
    Tensor condition = condition_;
    for (std::int64_t turn = 0; turn < most && (!condition_.defined() || call_.truth_of(condition));
         ++turn) {
      const std::vector<Tensor> next = take_turn(scalar(turn, Device::cpu()), results);
      condition = next[0];
      std::copy_n(next.begin() + 1, results.size(), results.begin());
      for (std::size_t i = 0; i < stacks_; ++i) stacks[i].push_back(next[1 + results.size() + i]);
    }
    for (const std::vector<Tensor>& parts : stacks) results.push_back(stack(parts));
    return results;
  }

  NodeCall& call_;
  Tensor count_;
  Tensor condition_;
  Tensor holds_ = scalar(true, Device::cpu());
  Tensors carries_;
  std::size_t stacks_;
};

Outputs scanned(NodeCall& call) {
  const std::vector<Tensor> inputs = call.inputs();
  const std::int64_t count = call.attribute<std::int64_t>("num_scan_inputs");
  const std::int64_t carries = std::ssize(inputs) - count;
  const std::int64_t stacks = std::ssize(call.attribute<Subgraph>("body")->outputs) - carries;
  if (count < 1 || carries < 0 || stacks < 0)
    refuse("\"num_scan_inputs\" is ", count, ", which does not suit its inputs and its body");
  const auto list = [&](const char* name, std::int64_t length) {
    Shape given = call.integers_or(name, repeated(length, 0));
    if (std::ssize(given) != length)
      refuse('"', name, "\" is ", given, ", expected ", length, " numbers");
    return given;
  };
  const Shape input_axes = list("scan_input_axes", count);
  const Shape input_directions = list("scan_input_directions", count);
  const Shape output_axes = list("scan_output_axes", stacks);
  const Shape output_directions = list("scan_output_directions", stacks);

  // The scan goes the way of its first sequence, and any that goes the other way is flipped.
  const bool reverse = input_directions[0] != 0;
  const auto directed = [&](const Tensor& x, std::int64_t direction) {
    return (direction != 0) == reverse ? x : flip(x, 0);
  };
  Tensors sequences;
  for (std::int64_t i = 0; i < count; ++i)
    sequences.push_back(
        directed(moveaxis(inputs[carries + i], input_axes[i], 0), input_directions[i]));
  const auto turn = [&](std::span<const Tensor> state, std::span<const Tensor> slices) {
    Tensors arguments = as_tensors(state);
    arguments.append(slices.begin(), slices.end());
    return as_tensors(call.run_subgraph("body", arguments));
  };
  Outputs results = as_outputs(scan_tensors("Scan", turn, std::span(inputs).first(carries),
                                            sequences, sequences[0].size(0), reverse));
  for (std::int64_t i = 0; i < stacks; ++i)
    results[carries + i] =
        moveaxis(directed(results[carries + i], output_directions[i]), 0, output_axes[i]);
  return results;
}

}  // namespace

Operators control_operators() {
  return {
      {"If", 1, branch},
      {"Loop", 1, [](NodeCall& call) { return LoopCall(call).run(); }},
      {"Scan", 9, scanned},
  };
}

}  // namespace reel::internal::onnx
