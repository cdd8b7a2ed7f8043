// The primitives that call a body at most once: kCond, kCheckpoint and kRecompute.

#include "reel/core/dispatch/bodies.h"
#include "reel/core/ops/composite.h"
#include "reel/core/ops/control/batched.h"
#include "reel/core/ops/control/operands.h"

namespace reel::internal {
namespace {

Types infer_cond(const Call& call) {
  check_type(call.type(0), {DType::kBool, {}}, call.op.name, ": the predicate");
  check_arguments(call, "the true branch", call.attributes.body(0), call.inputs.subspan(1));
  check_arguments(call, "the false branch", call.attributes.body(1), call.inputs.subspan(1));
  Types results = output_types(call.attributes.body(0));
  const Types others = output_types(call.attributes.body(1));
  if (others.size() != results.size()) {
    call.fail(ErrorKind::kShape, "the true branch has ", results.size(),
              " outputs, and the false branch ", others.size());
  }
  for (std::size_t i = 0; i < results.size(); ++i)
    check_type(others[i], results[i], call.op.name, ": output ", i, " of the false branch");
  return results;
}

// The rule where every example runs the same body.
Tensors batch_bodies(const BatchCall& call) {
  const Mask varies = varying_operands(call);
  const Reach masks{{},
                    Mask(varies.begin() + own_operands(call.op), varies.end()),
                    reach_forwards(call.op, call.attributes, varies).outputs};
  Attributes attributes = call.attributes;
  for_each_body(attributes,
                [&](Body& body) { body = batched_body(*body, call.level.size, masks); });
  return as_rule_results(call, apply_all(call.op, batches_where(call, varies), attributes),
                         masks.outputs);
}

// A body with the inputs and outputs of `like`, which gives zeros.
Body idle_body(const Function& like) {
  DerivedBody derived;
  const Tensors arguments = derived.arguments_of(like);
  Tensors results;
  for (const Port& output : like.outputs) {
    const Value& value = like.values[output.value];
    results.push_back(zeros(value.type.shape, value.type.dtype, value.device));
  }
  return derived.finish(arguments, results);
}

// Where the predicates differ, each branch runs on the whole batch if any example takes it.
Tensors batch_cond(const BatchCall& call) {
  if (!call.varies(0)) return batch_bodies(call);
  const Mask all = varying_operands(call);
  const Reach masks{{}, Mask(all.begin() + 1, all.end()), Mask(call.results.size(), true)};
  const Tensors batches = batches_where(call, all);
  const auto run_branch = [&](std::size_t branch, const Tensor& chosen) {
    Tensors operands = with_stand_ins(chosen, {batches.begin() + 1, batches.end()}, masks.inputs);
    operands.insert(operands.begin(), any(chosen));
    const Body body = batched_body(call.attributes.body(branch), call.level.size, masks);
    return apply_all(kCond, operands, {body, idle_body(*body)});
  };
  Tensors results = run_branch(0, batches[0]);
  const Tensors others = run_branch(1, !batches[0]);
  for (std::size_t i = 0; i < results.size(); ++i)
    results[i] = choose_examples(batches[0], results[i], others[i]);
  return results;
}

OpSpec checkpoint_spec(std::string_view name) {
  return {.name = name,
          .arity = OpSpec::kVariadic,
          .attributes = {{"body", AttributeSpec::kBody}},
          .infer =
              [](const Call& call) {
                check_arguments(call, "the body", call.attributes.body(0), call.inputs);
                return output_types(call.attributes.body(0));
              },
          .batch = batch_bodies,
          .decompose =
              [](const Attributes& attributes, std::span<const Tensor> operands) {
                return call_body(attributes.body(0), operands);
              },
          .is_control = true};
}

}  // namespace

REEL_EARLY const Op kCond({
    .name = "cond",
    .arity = OpSpec::kVariadic,
    .attributes = {{"if_true", AttributeSpec::kBody}, {"if_false", AttributeSpec::kBody}},
    .infer = infer_cond,
    .batch = batch_cond,
    .decompose =
        [](const Attributes& attributes, std::span<const Tensor> operands) {
          return call_body(attributes.body(operands[0].item<bool>() ? 0 : 1), operands.subspan(1));
        },
    .is_control = true,
});

REEL_EARLY const Op kCheckpoint(checkpoint_spec("checkpoint"));
REEL_EARLY const Op kRecompute(checkpoint_spec("recompute"));

}  // namespace reel::internal
