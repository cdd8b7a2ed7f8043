#pragma once

#include <vector>

#include "reel/autograd/gradients.h"

namespace reel {
// The gradient of `loss`, which has one element, for every trainable Variable that it depends on,
// or for those among `variables`. Throws kGradient if there is none.
Gradients backward(const Tensor& loss);
Gradients backward(const Tensor& loss, const std::vector<Variable>& variables);

}  // namespace reel
