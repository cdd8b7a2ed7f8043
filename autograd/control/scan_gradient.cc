#include "reel/autograd/control/scan_gradient.h"

#include <ranges>

#include "reel/autograd/control/activity.h"
#include "reel/autograd/sweeps.h"
#include "reel/core/dispatch/apply.h"
#include "reel/core/dispatch/bodies.h"
#include "reel/core/ops/basic.h"
#include "reel/core/ops/control/operands.h"

namespace reel::internal {
namespace {

// The values of one turn that are stacked for the derivative: those below `first_derived` that
// `outputs` need, and that depend on a carry. A view is cheaper to make again, and what depends on
// no carry can be made again outside the loop.
ValueIds find_saved(const Function& joint, const ValueIds& carries, ValueId first_derived,
                    const ValueIds& outputs) {
  std::vector<bool> is_carried(joint.values.size());
  for (const ValueId carry : carries) is_carried[carry] = true;
  for (const Node& node : joint.nodes) {
    const bool follows =
        std::ranges::any_of(node.inputs, [&](ValueId input) { return is_carried[input]; });
    for (const ValueId result : node.results) is_carried[result] = follows;
  }

  std::vector<bool> is_needed(joint.values.size());
  for (const ValueId output : outputs) is_needed[output] = true;
  for (const Node& node : std::views::reverse(joint.nodes)) {
    const ValueId first = node.results[0];
    if (first < first_derived && is_carried[first] && node.op->kind != OpKind::kView) continue;
    if (std::ranges::none_of(node.results, [&](ValueId result) { return is_needed[result]; }))
      continue;
    for (const ValueId result : node.results) is_needed[result] = false;
    for (const ValueId input : node.inputs) is_needed[input] = true;
  }

  ValueIds saved;
  for (ValueId value = 0; value < first_derived; ++value) {
    if (is_needed[value] && is_carried[value]) saved.push_back(value);
  }
  return saved;
}

// The bodies of the two scans.
//
// The first gives the carries, and then the saved values. The carries of the second are the
// gradients of the active carries, and then the sums of those of the other operands. Its sequences
// are the saved values, the scan's own, and the gradients of what that stacked. It stacks the
// gradients of the sequences.
struct GradientBodies {
  GradientBodies(const Loop& loop, const Reach& active)
      : has_gradient(active.inputs.size(), false) {
    DerivedBody derived;
    const Tensors arguments = derived.arguments_of(loop.body);
    const Decomposition turn([&](std::span<const Tensor> in) { return call_body(loop.body, in); },
                             arguments, active.inputs);
    const auto first_derived = static_cast<ValueId>(derived.recorded().values.size());
    const auto like = [&](const Tensor& x) { return derived.argument(type_of(x), x.device()); };

    Tensors seeds(turn.results.size());
    for (std::size_t i = 0; i < seeds.size(); ++i) {
      if (active.outputs[i]) seeds[i] = like(turn.results[i]);
    }
    const Tensors gradients = pull_back(turn.marked, turn.results, seeds);

    Tensors carries;
    Tensors next;
    Tensors stacked;
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      has_gradient[i] = i < loop.carries ? active.inputs[i] : gradients[i].defined();
      if (!has_gradient[i]) continue;
      if (loop.is_sequence(i)) {
        stacked.push_back(gradients[i]);
      } else {
        carries.push_back(i < loop.carries ? seeds[i] : like(arguments[i]));
        next.push_back(i < loop.carries ? or_zeros(gradients[i], arguments[i])
                                        : carries.back() + gradients[i]);
      }
    }
    next.append(stacked.begin(), stacked.end());

    const ValueIds given = derived.values_of(arguments);
    const ValueIds outputs = derived.values_of(next);
    const ValueIds saved = find_saved(
        derived.recorded(), {given.begin(), given.begin() + loop.carries}, first_derived, outputs);
    ValueIds forward_outputs = derived.values_of(std::span(turn.results).first(loop.carries));
    forward_outputs.append(saved.begin(), saved.end());
    if (!saved.empty()) forward = derived.finish(given, forward_outputs);

    ValueIds inputs = derived.values_of(carries);
    inputs.append(saved.begin(), saved.end());
    inputs.append(given.begin() + loop.carries, given.begin() + loop.first_other());
    for (std::size_t i = loop.carries; i < seeds.size(); ++i) {
      if (seeds[i].defined()) inputs.push_back(derived.values_of({&seeds[i], 1})[0]);
    }
    inputs.append(given.begin() + loop.first_other(), given.end());
    backward = derived.finish(inputs, outputs);
  }

  Mask has_gradient;  // For each operand of the scan.
  Body forward;       // Null if nothing is saved.
  Body backward;
};

}  // namespace

Tensors pull_back_scan(const Entry& entry, const Mask& wanted, std::span<const Tensor> incoming) {
  const Loop loop(kScan, entry.attributes());
  const std::span<const Tensor> given = entry.inputs();
  const Reach active = active_for_gradients(entry, wanted, incoming);
  const GradientBodies bodies(loop, active);
  Tensors gradients(given.size());
  if (bodies.backward->outputs.empty()) return gradients;

  Tensors operands;
  for (std::size_t i = 0; i < given.size(); ++i) {
    if (bodies.has_gradient[i] && !loop.is_sequence(i))
      operands.push_back(or_zeros(i < loop.carries ? incoming[i] : Tensor(), given[i]));
  }
  const std::int64_t carries = std::ssize(operands);
  if (bodies.forward) {
    const Tensors stacks =
        apply_all(kScan, given, loop.with(bodies.forward, loop.carries, loop.sequences));
    operands.append(stacks.begin() + loop.carries, stacks.end());
  }
  operands.append(given.begin() + loop.carries, given.begin() + loop.first_other());
  for (std::size_t i = loop.carries; i < incoming.size(); ++i) {
    if (active.outputs[i]) operands.push_back(incoming[i]);
  }
  const std::int64_t sequences = std::ssize(operands) - carries;
  operands.append(given.begin() + loop.first_other(), given.end());
  const Tensors results =
      apply_all(kScan, operands, {bodies.backward, carries, sequences, loop.turns, !loop.reverse});

  const Tensor* carried = results.data();
  const Tensor* stacked = results.data() + carries;
  for (std::size_t i = 0; i < given.size(); ++i) {
    if (bodies.has_gradient[i]) gradients[i] = loop.is_sequence(i) ? *stacked++ : *carried++;
  }
  return gradients;
}

}  // namespace reel::internal
