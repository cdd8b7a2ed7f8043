// The primitives that give their first operand as it is, and send its gradient elsewhere.

#include "reel/core/dispatch/bodies.h"
#include "reel/core/ops/composite.h"
#include "reel/core/ops/control/batched.h"
#include "reel/core/ops/control/operands.h"

namespace reel::internal {
namespace {

std::optional<Layout> same_layout(const Attributes& /*attributes*/, const Layout& input,
                                  const Shape& /*result*/) {
  return input;
}

// A `backward` with no outputs stands for one that could not be traced.
Types infer_custom_vjp(const Call& call) {
  const Function& backward = call.attributes.body(0);
  if (backward.outputs.empty()) return {call.type(0)};
  TypeRefs arguments(call.inputs.begin(), call.inputs.end());
  arguments.push_back(call.inputs[0]);
  check_arguments(call, "backward", backward, arguments);
  if (backward.outputs.size() >= call.inputs.size())
    call.fail(ErrorKind::kInvalidArgument,
              "backward gives more gradients than there are arguments");
  for (std::size_t i = 0; i < backward.outputs.size(); ++i)
    check_type(backward.output_type(i), call.type(i + 1), call.op.name, ": gradient ", i);
  return {call.type(0)};
}

// An argument that the examples share gets the sum of their gradients.
Tensors batch_custom_vjp(const BatchCall& call) {
  const Function& backward = call.attributes.body(0);
  Reach masks{{}, varying_operands(call), Mask(backward.outputs.size(), true)};
  masks.inputs[0] = true;
  const Tensors operands = batches_where(call, masks.inputs);
  if (backward.outputs.empty()) return apply_all(call.op, operands, call.attributes);

  masks.inputs.push_back(true);
  const Body batched = [&] {
    DerivedBody derived;
    Tensors arguments;
    for (const Tensor& x : operands) arguments.push_back(derived.argument(type_of(x), x.device()));
    arguments.push_back(derived.argument(type_of(operands[0]), operands[0].device()));
    Tensors gradients = call_on_batches(backward, call.level.size, arguments, masks);
    for (std::size_t i = 0; i < gradients.size(); ++i) {
      if (!masks.inputs[i + 1]) gradients[i] = cast(sum(gradients[i], 0), gradients[i].dtype());
    }
    return derived.finish(arguments, gradients);
  }();
  return apply_all(call.op, operands, {batched});
}

}  // namespace

REEL_EARLY const Op kCustomVjp({
    .name = "custom_vjp",
    .kind = OpKind::kView,
    .arity = OpSpec::kVariadic,
    .attributes = {{"backward", AttributeSpec::kBody}},
    .infer = infer_custom_vjp,
    .view = same_layout,
    .batch = batch_custom_vjp,
});

REEL_EARLY const Op kAssigned({
    .name = "assigned",
    .kind = OpKind::kView,
    .arity = 2,
    .infer = [](const Call& call) -> Types {
      check_type(call.type(0), call.type(1), call.op.name, ": the value");
      return {call.type(0)};
    },
    .view = same_layout,
    .batch = batch_leading_axes,
});

}  // namespace reel::internal
