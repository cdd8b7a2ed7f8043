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

// Lets a list in braces hold tensors without copying them.
struct Argument {
  Argument(const Tensor& given) : tensor(&given) {}
  const Tensor* tensor;
};

// `apply_all` for an op with one result.
Tensor apply(const Op& op, std::initializer_list<Argument> inputs,
             const Attributes& attributes = {}, Device device = Device::cpu());

// A tensor that stands for a value of the graph being traced.
Tensor traced_tensor(const TensorType& type, Device device);

}  // namespace reel::internal
