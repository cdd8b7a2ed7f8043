#include "reel/core/ops/control/batched.h"

#include "reel/core/dispatch/bodies.h"
#include "reel/core/ops/basic.h"
#include "reel/core/ops/control/operands.h"
#include "reel/core/ops/statistics/sorting.h"

namespace reel::internal {

Mask varying_operands(const BatchCall& call) {
  Mask varies;
  for (std::size_t i = 0; i < call.examples.size(); ++i) varies.push_back(call.varies(i));
  return varies;
}

Tensors batches_where(const BatchCall& call, const Mask& mask) {
  Tensors operands;
  for (std::size_t i = 0; i < mask.size(); ++i)
    operands.push_back(mask[i] ? call.batch(i) : call.examples[i]);
  return operands;
}

Tensors call_on_batches(const Function& body, std::int64_t size, std::span<const Tensor> arguments,
                        const Reach& masks) {
  const BatchScope scope(size);
  Tensors examples;
  for (std::size_t i = 0; i < arguments.size(); ++i)
    examples.push_back(masks.inputs[i] ? as_example(scope.level(), arguments[i]) : arguments[i]);
  Tensors results = call_body(body, examples);
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (masks.outputs[i]) results[i] = as_batch(scope.level(), results[i]);
  }
  return results;
}

Body batched_body(const Function& body, std::int64_t size, const Reach& masks) {
  DerivedBody derived;
  Tensors arguments;
  for (const Port& input : body.inputs) {
    Value value = body.values[input.value];
    if (masks.inputs[arguments.size()]) value.type.shape.insert(value.type.shape.begin(), size);
    arguments.push_back(derived.argument(value.type, value.device));
  }
  return derived.finish(arguments, call_on_batches(body, size, arguments, masks));
}

Tensors as_rule_results(const BatchCall& call, Tensors results, const Mask& varies) {
  Mask has_origin;
  for (const Tensor& operand : call.examples) has_origin.push_back(has_history(operand));
  const Mask needs_gradient =
      reach_forwards(call.op, call.attributes, has_origin, /*of_derivatives=*/true).outputs;
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (!varies[i] && needs_gradient[i]) results[i] = as_batch(call.level, results[i]);
  }
  return results;
}

Tensor choose_examples(const Tensor& chosen, const Tensor& a, const Tensor& b) {
  return where(reshape(chosen, with_extent(repeated(a.rank(), 1), 0, chosen.size())), a, b);
}

Tensors with_stand_ins(const Tensor& chosen, Tensors operands, const Mask& varies) {
  if (chosen.size() == 0) return operands;
  const Tensor first = argmax(cast(chosen, DType::kI32));
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (varies[i])
      operands[i] =
          choose_examples(chosen, operands[i], take(stop_gradient(operands[i]), first, 0));
  }
  return operands;
}

}  // namespace reel::internal
