// The primitives kScan and kWhile.

#include <algorithm>
#include <vector>

#include "reel/core/base/map_each.h"
#include "reel/core/dispatch/bodies.h"
#include "reel/core/dispatch/history.h"
#include "reel/core/ops/composite.h"
#include "reel/core/ops/control/batched.h"
#include "reel/core/ops/control/operands.h"

namespace reel::internal {
namespace {

Types infer_loop(const Call& call) {
  const Loop loop(call.op, call.attributes);
  if (loop.carries > std::min(call.inputs.size(), loop.body.outputs.size()) ||
      loop.sequences > call.inputs.size() - loop.carries) {
    call.fail(ErrorKind::kInvalidArgument,
              "it has more carries and sequences than operands, or than its body has outputs");
  }
  if (loop.turns < (loop.is_while ? Loop::kNoLimit : 0))
    call.fail(ErrorKind::kInvalidArgument, "cannot take ", loop.turns, " turns");
  if (loop.is_while)
    check_type(call.type(0), {DType::kBool, {}}, call.op.name, ": the first carry");

  std::vector<TensorType> arguments;
  for (std::size_t i = 0; i < call.inputs.size(); ++i) {
    Shape& shape = arguments.emplace_back(call.type(i)).shape;
    if (!loop.is_sequence(i)) continue;
    if (shape.empty() || shape[0] != loop.turns)
      call.fail(ErrorKind::kShape, "a sequence of shape ", shape, " does not have ", loop.turns,
                " turns");
    shape.erase(shape.begin());
  }
  check_arguments(call, "the body", loop.body,
                  map_each(arguments, [](const TensorType& type) { return &type; }));

  Types results = output_types(loop.body);
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (i < loop.carries) {
      check_type(results[i], call.type(i), call.op.name, ": after a turn, carry ", i);
    } else {
      results[i].shape.insert(results[i].shape.begin(), loop.turns);
    }
  }
  return results;
}

// Calls the body, and puts the next carries among its arguments.
Tensors take_turn(const Loop& loop, Tensors& arguments) {
  Tensors results = call_body(loop.body, arguments);
  std::copy_n(results.begin(), loop.carries, arguments.begin());
  return results;
}

Tensors run_scan(const Attributes& attributes, std::span<const Tensor> operands) {
  const Loop loop(kScan, attributes);
  Tensors arguments(operands.begin(), operands.end());
  std::vector<std::vector<Tensor>> stacks(loop.body.outputs.size() - loop.carries);
  for (std::int64_t turn = 0; turn < loop.turns; ++turn) {
    for (std::size_t i = loop.carries; i < loop.first_other(); ++i)
      arguments[i] = operands[i][loop.reverse ? loop.turns - 1 - turn : turn];
    const Tensors results = take_turn(loop, arguments);
    for (std::size_t i = 0; i < stacks.size(); ++i) stacks[i].push_back(results[loop.carries + i]);
  }

  arguments.resize(loop.carries);
  for (std::vector<Tensor>& parts : stacks) {
    const TensorType& type = loop.body.output_type(arguments.size());
    if (loop.reverse) std::ranges::reverse(parts);
    arguments.push_back(parts.empty()
                            ? zeros(joined({{0}, type.shape}), type.dtype, operands[0].device())
                            : stack(parts));
  }
  return arguments;
}

Tensors run_while(const Attributes& attributes, std::span<const Tensor> operands) {
  const Loop loop(kWhile, attributes);
  // With no limit it is one step of history, so that its derivative rules hold as they do in a
  // plan.
  const bool is_one_step = loop.turns == Loop::kNoLimit && context.keeps_history;
  Tensors arguments(operands.begin(), operands.end());
  {
    const HistoryScope history(context.keeps_history && !is_one_step);
    for (std::int64_t turn = 0; arguments[0].item<bool>(); ++turn) {
      if (turn == loop.turns) fail_max_turns(loop.turns);
      take_turn(loop, arguments);
    }
  }
  arguments.resize(loop.carries);
  if (is_one_step && std::ranges::any_of(operands, has_history))
    Entry::attach(kWhile, attributes, operands, arguments);
  return arguments;
}

// The examples take different numbers of turns. The loop goes on while any of them does, and those
// that have ended keep their carries.
Tensors batch_uneven_turns(const BatchCall& call, const Loop& loop, Reach masks) {
  std::fill_n(masks.inputs.begin(), loop.carries, true);
  std::fill_n(masks.outputs.begin(), loop.carries, true);
  Tensors operands = batches_where(call, masks.inputs);
  operands.insert(operands.begin(), any(operands[0]));

  const Body body = [&] {
    DerivedBody derived;
    Tensors arguments;
    for (const Tensor& x : operands) arguments.push_back(derived.argument(type_of(x), x.device()));
    const Tensors before(arguments.begin() + 1, arguments.end());
    const Tensor& goes_on = before[0];
    Tensors next = call_on_batches(loop.body, call.level.size,
                                   with_stand_ins(goes_on, before, masks.inputs), masks);
    for (std::size_t i = 0; i < next.size(); ++i)
      next[i] = choose_examples(goes_on, next[i], before[i]);
    next.insert(next.begin(), any(next[0]));
    return derived.finish(arguments, next);
  }();
  const Tensors results = apply_all(kWhile, operands, {body, loop.turns});
  return {results.begin() + 1, results.end()};
}

Tensors batch_loop(const BatchCall& call) {
  const Loop loop(call.op, call.attributes);
  const Reach masks = reach_forwards(loop.body, varying_operands(call), loop.flow());
  if (loop.is_while && masks.inputs[0]) return batch_uneven_turns(call, loop, masks);

  // The axis of the turns stays the first.
  Tensors operands = batches_where(call, masks.inputs);
  for (std::size_t i = loop.carries; i < loop.first_other(); ++i) {
    if (masks.inputs[i]) operands[i] = swapaxes(operands[i], 0, 1);
  }
  const Body body = batched_body(loop.body, call.level.size, masks);
  Tensors results = apply_all(call.op, operands, loop.with(body, loop.carries, loop.sequences));
  for (std::size_t i = loop.carries; i < results.size(); ++i) {
    if (masks.outputs[i]) results[i] = swapaxes(results[i], 0, 1);
  }
  return as_rule_results(call, std::move(results), masks.outputs);
}

}  // namespace

REEL_EARLY const Op kScan({
    .name = "scan",
    .arity = OpSpec::kVariadic,
    .attributes = {{"body", AttributeSpec::kBody},
                   {"carries", AttributeSpec::kInteger},
                   {"sequences", AttributeSpec::kInteger},
                   {"turns", AttributeSpec::kInteger},
                   {"reverse", AttributeSpec::kFlag}},
    .infer = infer_loop,
    .batch = batch_loop,
    .decompose = run_scan,
    .is_control = true,
});

REEL_EARLY const Op kWhile({
    .name = "while",
    .arity = OpSpec::kVariadic,
    .attributes = {{"body", AttributeSpec::kBody}, {"max_turns", AttributeSpec::kInteger}},
    .infer = infer_loop,
    .batch = batch_loop,
    .decompose = run_while,
    .is_control = true,
    .can_fail = true,
});

}  // namespace reel::internal
