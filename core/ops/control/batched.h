#pragma once

#include "reel/core/dispatch/batching.h"
#include "reel/core/ir/flow.h"

// What the batching rules of the ops that hold Functions share.
namespace reel::internal {

// Which operands differ from example to example.
Mask varying_operands(const BatchCall& call);

// The operands, as batches where `mask` says so.
Tensors batches_where(const BatchCall& call, const Mask& mask);

// Calls `body` on `size` examples at once. `masks` says which of its inputs and outputs are
// batches.
Tensors call_on_batches(const Function& body, std::int64_t size, std::span<const Tensor> arguments,
                        const Reach& masks);

// That, as a body.
Body batched_body(const Function& body, std::int64_t size, const Reach& masks);

// A rule's results, of which those that `varies` picks are batches. The others become batches too
// if they need a gradient.
Tensors as_rule_results(const BatchCall& call, Tensors results, const Mask& varies);

// For each example, its part of `a` if `chosen` holds for it, and otherwise its part of `b`.
Tensor choose_examples(const Tensor& chosen, const Tensor& a, const Tensor& b);

// The operands, in whose batches each example that is not `chosen` has the values of one that is.
// A body then computes nothing that it would not have, so it meets no bad index or NaN of theirs.
Tensors with_stand_ins(const Tensor& chosen, Tensors operands, const Mask& varies);

}  // namespace reel::internal
