#include "reel/training/nn/linear.h"

#include <cmath>

#include "reel/core/fail.h"
#include "reel/core/ops.h"
#include "reel/core/random.h"

namespace reel::nn {
namespace {

Tensor initial(const Shape& shape, std::int64_t inputs) {
  if (inputs < 1 || shape[0] < 1) {
    internal::fail(ErrorKind::kInvalidArgument,
                   "Linear: needs at least one input and one output, not ", inputs, " and ",
                   shape[0]);
  }
  return (2 * rand(shape) - 1) / std::sqrt(inputs);
}

}  // namespace

Linear::Linear(std::int64_t inputs, std::int64_t outputs, const LinearOptions& options)
    : weight_(register_parameter("weight", initial({outputs, inputs}, inputs))) {
  if (options.bias) bias_ = register_parameter("bias", initial({outputs}, inputs));
}

Linear::Linear(const Variable& weight, const std::optional<Variable>& bias)
    : weight_(register_parameter("weight", weight)) {
  if (bias) bias_ = register_parameter("bias", *bias);
}

Tensor Linear::operator()(const Tensor& x) const {
  return linear(x, weight_, bias_ ? *bias_ : Tensor());
}

}  // namespace reel::nn
