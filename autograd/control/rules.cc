// The derivatives of the ops that hold Functions. Each is an op of the same kind, over derived
// bodies.

#include "reel/autograd/control/activity.h"
#include "reel/autograd/control/scan_gradient.h"
#include "reel/autograd/rules/derivative.h"
#include "reel/autograd/sweeps.h"
#include "reel/core/dispatch/apply.h"
#include "reel/core/dispatch/bodies.h"
#include "reel/core/ops/basic.h"

namespace reel::internal {
namespace {

// Calls a body on marked copies of the arguments that `active` picks. The mask is by operand, so it
// may begin with a predicate.
Decomposition call_marked(const Function& body, const Tensors& arguments, const Mask& active) {
  return {[&](std::span<const Tensor> in) { return call_body(body, in); }, arguments,
          Mask(active.end() - arguments.size(), active.end())};
}

// A body in which each active input and output is followed by its tangent.
Body with_tangents(const Function& body, const Reach& active) {
  DerivedBody derived;
  const Tensors arguments = derived.arguments_of(body);
  const Decomposition call = call_marked(body, arguments, active.inputs);
  Tensors inputs;
  Tensors tangents(arguments.size());
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    inputs.push_back(arguments[i]);
    if (call.marked[i].defined())
      inputs.push_back(tangents[i] =
                           derived.argument(type_of(arguments[i]), arguments[i].device()));
  }
  const Tensors pushed = push_forward(call.marked, call.results, tangents);
  Tensors outputs;
  for (std::size_t i = 0; i < pushed.size(); ++i) {
    outputs.push_back(call.results[i]);
    if (active.outputs[i]) outputs.push_back(or_zeros(pushed[i], call.results[i]));
  }
  return derived.finish(inputs, outputs);
}

// Of a loop or a branch. A tangent follows its value, so a carry's is a carry and a sequence's a
// sequence.
Tensors push_through_bodies(const Entry& entry, std::span<const Tensor> tangents) {
  const Op& op = *entry.op();
  const Reach active =
      reach_forwards(op, entry.attributes(), defined_among(tangents), /*of_derivatives=*/true);
  Tensors operands;
  for (std::size_t i = 0; i < tangents.size(); ++i) {
    operands.push_back(entry.input(i));
    if (active.inputs[i]) operands.push_back(or_zeros(tangents[i], entry.input(i)));
  }
  Attributes attributes = entry.attributes();
  for_each_body(attributes, [&](Body& body) { body = with_tangents(*body, active); });
  if (Loop::is_one(op)) {
    const Loop loop(op, entry.attributes());
    attributes = loop.with(
        std::get<Body>(attributes[0]), loop.carries + count_picked(active.inputs, 0, loop.carries),
        loop.sequences + count_picked(active.inputs, loop.carries, loop.first_other()));
  }

  const Tensors results = apply_all(op, operands, attributes);
  Tensors pushed;
  const Tensor* result = results.data();
  for (const bool is_active : active.outputs) {
    pushed.push_back(is_active ? result[1] : Tensor());
    result += is_active ? 2 : 1;
  }
  return pushed;
}

// A body from the inputs of `body` and the gradients of its active outputs to those of its active
// inputs.
Body gradient_body(const Function& body, const Reach& active) {
  DerivedBody derived;
  const Tensors arguments = derived.arguments_of(body);
  const Decomposition call = call_marked(body, arguments, active.inputs);
  Tensors inputs = arguments;
  Tensors seeds(call.results.size());
  for (std::size_t i = 0; i < seeds.size(); ++i) {
    if (active.outputs[i])
      inputs.push_back(seeds[i] =
                           derived.argument(type_of(call.results[i]), call.results[i].device()));
  }
  const Tensors gradients = pull_back(call.marked, call.results, seeds);
  Tensors outputs;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (call.marked[i].defined()) outputs.push_back(or_zeros(gradients[i], arguments[i]));
  }
  return derived.finish(inputs, outputs);
}

// The gradient of a branch or a checkpoint is `op` over bodies that compute their values again.
Tensors pull_through_bodies(const Op& op, const Entry& entry, const Mask& wanted,
                            std::span<const Tensor> incoming) {
  const Reach active = active_for_gradients(entry, wanted, incoming);
  Tensors gradients(wanted.size());
  if (count_picked(active.inputs, 0, wanted.size()) == 0) return gradients;
  Attributes attributes = entry.attributes();
  for_each_body(attributes, [&](Body& body) { body = gradient_body(*body, active); });
  Tensors operands(entry.inputs().begin(), entry.inputs().end());
  const auto seeds = picked<Tensors>(incoming, active.outputs);
  operands.append(seeds.begin(), seeds.end());

  const Tensors results = apply_all(op, operands, attributes);
  const Tensor* result = results.data();
  for (std::size_t i = 0; i < gradients.size(); ++i) {
    if (active.inputs[i]) gradients[i] = *result++;
  }
  return gradients;
}

Tensors pull_back_checkpoint(const Entry& entry, const Mask& wanted,
                             std::span<const Tensor> incoming) {
  if (context.recorder != nullptr) return pull_through_bodies(kRecompute, entry, wanted, incoming);
  // Eager code needs no body, and its rules may read values.
  const Decomposition again(entry, wanted);
  return pull_back(again.marked, again.results, incoming);
}

// A body that takes a turn of a kWhile if its condition holds, and otherwise keeps the carries.
Body guarded_turn(const Entry& entry) {
  const Function& body = entry.attributes().body(0);
  const ValueIds inputs = body.sources();
  const Body idle =
      as_body(extract(body, inputs, {inputs.begin(), inputs.begin() + body.outputs.size()}));
  DerivedBody derived;
  const Tensors arguments = derived.arguments_of(body);
  Tensors operands = arguments;
  operands.insert(operands.begin(), arguments[0]);
  return derived.finish(arguments, apply_all(kCond, operands, {entry.attributes()[0], idle}));
}

// Within its limit, a kWhile is a scan whose later turns do nothing.
Tensors pull_back_while(const Entry& entry, const Mask& wanted, std::span<const Tensor> incoming) {
  const Loop loop(kWhile, entry.attributes());
  const Reach active = active_for_gradients(entry, wanted, incoming);
  if (count_picked(active.inputs, 0, wanted.size()) == 0) return Tensors(wanted.size());
  if (loop.turns == Loop::kNoLimit) {
    fail(ErrorKind::kGradient, "while_loop: reverse mode needs a limit; give {.max_turns = n}, or ",
         "differentiate the result by custom_vjp");
  }
  // This reads the loop's own last condition, so that no plan drops the check of its limit.
  Tensors seeds(incoming.begin(), incoming.end());
  for (Tensor& seed : seeds) {
    if (seed.defined()) seed = where(entry.results()[0], 0, seed);
  }
  const Attributes as_scan = {guarded_turn(entry), static_cast<std::int64_t>(loop.carries),
                              std::int64_t{0}, loop.turns, false};
  const Decomposition bounded(
      [&](std::span<const Tensor> in) { return apply_all(kScan, in, as_scan); }, entry.inputs(),
      wanted);
  return pull_back(bounded.marked, bounded.results, seeds);
}

Tensors pull_back_custom(const Entry& entry, const Mask& wanted, std::span<const Tensor> incoming) {
  const Function& backward = entry.attributes().body(0);
  if (backward.outputs.empty()) {
    fail(ErrorKind::kGradient,
         "custom_vjp: a graph, a loop or a branch holds no derivative for it, ",
         "since its backward reads values, assigns, draws or throws, or this is a third derivative "
         "of it");
  }
  Tensors arguments(entry.inputs().begin(), entry.inputs().end());
  arguments[0] = entry.result();
  arguments.push_back(incoming[0]);
  Tensors gradients = call_body(backward, arguments);
  gradients.insert(gradients.begin(), Tensor());
  gradients.resize(wanted.size());
  return gradients;
}

void add_control_rules(DerivativeTable& table) {
  table[kScan] = {.pull_back = pull_back_scan, .push_forward = push_through_bodies};
  table[kWhile] = {.pull_back = pull_back_while, .push_forward = push_through_bodies};
  table[kCond].pull_back = [](const Entry& entry, const Mask& wanted, std::span<const Tensor> d) {
    return pull_through_bodies(kCond, entry, wanted, d);
  };
  table[kCond].push_forward = push_through_bodies;
  table[kCheckpoint].pull_back = pull_back_checkpoint;
  table[kRecompute].pull_back = pull_back_checkpoint;
  table[kCustomVjp].pull_back = pull_back_custom;
  table[kAssigned].pull_back = [](const Entry&, const Mask&, std::span<const Tensor> d) {
    return Tensors{{}, d[0]};
  };
  table[kAssigned].push_forward = [](const Entry&, std::span<const Tensor> d) {
    return Tensors{d[1]};
  };
}

REEL_AT_START void register_control_rules() { register_rules(add_control_rules); }

}  // namespace
}  // namespace reel::internal
