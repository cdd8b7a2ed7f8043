#include "reel/training/nn/layers/linear.h"

#include "reel/core/ops/linalg/product.h"
#include "reel/training/nn/layers/building.h"

namespace reel::nn {

using namespace internal;

Linear::Linear(std::int64_t inputs, std::int64_t outputs, const LinearOptions& options)
    : Linear(Variable(with_layer_defaults(default_weight(sizes("Linear", {outputs, inputs}))))) {
  if (options.bias) bias_ = register_parameter("bias", uniform_for_fan({outputs}, inputs));
}

Linear::Linear(const Variable& weight, const std::optional<Variable>& bias)
    : weight_(register_parameter("weight", weight)) {
  if (bias) bias_ = register_parameter("bias", *bias);
  describe(to_text("Linear(", weight.size(-1), ", ", weight.size(0), ')'));
}

Linear::Linear(const StoredWeight& weight, const std::optional<Variable>& bias)
    : weight_(weight.variable()), stored_(register_weight("weight", weight)) {
  if (weight_.rank() != 2)
    fail(ErrorKind::kShape, "Linear: a weight of shape ", weight.shape(), " is not [out,in]");
  if (bias) bias_ = register_parameter("bias", *bias);
  describe(to_text("Linear(", weight.shape()[1], ", ", weight_.size(0), ", ",
                   weight.format() ? to_text(*weight.format()) : to_text(weight_.dtype()), ')'));
}

Tensor Linear::operator()(const Tensor& x) const {
  const LayerScope scope(*this);
  return stored_ ? linear(x, *stored_, if_any(bias_)) : linear(x, weight_, if_any(bias_));
}

StoredTensor Linear::stored_weight() const { return stored_ ? *stored_ : StoredTensor{weight_}; }

}  // namespace reel::nn
