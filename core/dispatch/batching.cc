#include "reel/core/dispatch/batching.h"

#include <utility>

#include "reel/core/dispatch/apply.h"
#include "reel/core/dispatch/context.h"
#include "reel/core/dispatch/history.h"
#include "reel/core/ir/primitives.h"

namespace reel::internal {
namespace {

// Lines the batch axes up ahead of every axis that the examples broadcast over.
Tensors batch_elementwise(const BatchCall& call) {
  Tensors inputs(call.examples.begin(), call.examples.end());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (!call.varies(i)) continue;
    Shape shape = repeated(call.results[0].shape.size() - inputs[i].shape().size(), 1);
    shape.append(inputs[i].shape().begin(), inputs[i].shape().end());
    inputs[i] = call.batch(i);
    if (shape.size() > call.examples[i].shape().size())
      inputs[i] = apply(kReshape, {inputs[i]}, {call.batched(shape)});
  }
  return apply_all(call.op, inputs, call.attributes);
}

}  // namespace

Examples::Examples(const BatchLevel& owner, Tensor all)
    // The reference count is the only part that changes.
    : level(const_cast<BatchLevel*>(&owner)), values(std::move(all)) {}

BatchScope::BatchScope(std::int64_t size)
    : level_(make_ref<BatchLevel>()),
      innermost_(context.level, level_.get()),
      count_(context.level_count, context.level_count + 1) {
  level_->size = size;
  level_->depth = count_.previous();
  level_->outer = innermost_.previous();
}

const BatchLevel* innermost_level(std::span<const Tensor> tensors, std::string_view user) {
  const BatchLevel* innermost = nullptr;
  for (const Tensor& tensor : tensors) {
    const Ref<Examples>& batch = data_of(tensor).batch;
    if (!batch) continue;
    if (!batch->level->is_running) {
      fail(ErrorKind::kTrace, user,
           ": a tensor from inside vmap was used outside it; return it, or if a custom_vjp "
           "captures it, make it an argument");
    }
    if (batch->level->depth < context.hidden_levels) continue;
    if (innermost == nullptr || batch->level->depth > innermost->depth) {
      innermost = batch->level.get();
    }
  }
  return innermost;
}

bool varies_over(const BatchLevel& level, const Tensor& x) {
  const Ref<Examples>& batch = data_of(x).batch;
  return batch && batch->level.get() == &level;
}

Tensor as_example(const BatchLevel& level, const Tensor& batch) {
  const Shape shape(batch.shape().begin() + 1, batch.shape().end());
  Tensor example = traced_tensor({batch.dtype(), shape}, batch.device());
  TensorAccess::data(example)->batch = make_ref<Examples>(level, batch);
  if (has_history(batch)) TensorAccess::set_origin(example, Origin::mapped());
  return example;
}

Tensor as_batch(const BatchLevel& level, const Tensor& x) {
  if (varies_over(level, x)) {
    // Cutting an example's history cuts that of its batch.
    const Tensor& values = data_of(x).batch->values;
    return has_history(x) ? values : without_history(values);
  }
  return apply(kBroadcastTo, {x}, {joined({{level.size}, x.shape()})});
}

Tensors BatchCall::batches() const {
  Tensors all;
  for (const Tensor& example : examples) all.push_back(as_batch(level, example));
  return all;
}

Shape BatchCall::batched(Shape shape) const {
  shape.insert(shape.begin(), level.size);
  return shape;
}

Tensors batch_leading_axes(const BatchCall& call) {
  return apply_all(call.op, call.batches(), call.attributes);
}

Tensors batch_shifting_axes(const BatchCall& call) {
  Attributes attributes = call.attributes;
  if (auto* axes = std::get_if<Shape>(&attributes[0])) {
    for (std::int64_t& axis : *axes) ++axis;
  } else {
    attributes[0] = attributes.integer(0) + 1;
  }
  return apply_all(call.op, call.batches(), attributes);
}

Tensors apply_batched(const BatchCall& call) {
  const auto rule = call.op.kind == OpKind::kElementwise ? batch_elementwise : call.op.batch;
  if (rule == nullptr) return {};
  Tensors results = rule(call);
  for (std::size_t i = 0; i < results.size(); ++i) {
    const bool is_shared = results[i].shape().size() == call.results[i].shape.size();
    results[i] = without_history(is_shared ? results[i] : as_example(call.level, results[i]));
  }
  return results;
}

}  // namespace reel::internal
