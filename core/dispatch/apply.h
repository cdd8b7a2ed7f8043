#pragma once

#include <initializer_list>
#include <span>

#include "reel/core/ir/op.h"
#include "reel/core/tensor/tensor_data.h"

namespace reel::internal {

// The dispatcher that every op passes. It checks the call, infers the results' types, runs the
// kernel unless the thread is tracing, and records. The op runs where its inputs are, or on
// `device` if it has none.
Tensors apply_all(const Op& op, std::span<const Tensor> inputs, const Attributes& attributes = {},
                  Device device = Device::cpu());

// The same results from other ops: on f32 for halves, on the parts of complex numbers, and
// otherwise by the op's decomposition. It stands in for a missing kernel, batching rule or
// derivative rule. Throws kDevice if the op has no such form.
Tensors apply_simpler(const Op& op, std::span<const Tensor> inputs, const Attributes& attributes);

// Whether that is the op on other dtypes.
bool needs_other_dtypes(const Op& op, std::span<const Tensor> inputs);

// Whether a plan for `device` can hold the call as it is, and needs no simpler form of it.
bool runs_in_plans(const Call& call, Device device);

// Lets a list in braces hold tensors without copying them.
struct Argument {
  Argument(const Tensor& given) : tensor(&given) {}
  const Tensor* tensor;
};

// `apply_all` for an op with one result.
Tensor apply(const Op& op, std::initializer_list<Argument> inputs,
             const Attributes& attributes = {}, Device device = Device::cpu());

}  // namespace reel::internal
