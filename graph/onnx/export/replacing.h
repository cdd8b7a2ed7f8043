#pragma once

#include "reel/core/dispatch/apply.h"
#include "reel/core/dispatch/bodies.h"
#include "reel/core/ir/primitives.h"

namespace reel::internal::onnx {

using ApplyOp = Tensors (*)(const Op& op, std::span<const Tensor> inputs,
                            const Attributes& attributes, Device device);

// The Function with what `apply` makes of each op, in its bodies too.
inline Function with_each_op_replaced(const Function& function, ApplyOp apply) {
  return rebuilt(
      function, [apply](const Node& node, std::span<const Tensor> operands, Device device) {
        // An export has no use for a derivative.
        if (node.op == &kCustomVjp) return Tensors{operands[0]};
        Attributes attributes = node.attributes;
        for_each_body(attributes,
                      [&](Body& body) { body = as_body(with_each_op_replaced(*body, apply)); });
        return apply(*node.op, operands, attributes, device);
      });
}

}  // namespace reel::internal::onnx
