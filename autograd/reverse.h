#pragma once

#include <span>
#include <vector>

#include <absl/functional/function_ref.h>

#include "reel/core/history.h"

namespace reel::internal {

struct Arrival {
  Origin* target;
  Tensor gradient;
};

// Reverse mode. Carries `seeds`, the gradients of `outputs`, back through history to each origin
// that `is_target` picks, and no further. The gradients have history of their own if grad mode is
// on and they may depend on something other than the targets.
std::vector<Arrival> pull_back(std::span<const Tensor> outputs, std::span<const Tensor> seeds,
                               absl::FunctionRef<bool(const Origin&)> is_target);

// The values of `x` with a new origin, through which gradients pass unchanged.
Tensor mark(const Tensor& x);

// The gradients of the marked tensors: undefined for one that the outputs do not depend on.
Tensors pull_back_to(std::span<const Tensor> marked, std::span<const Tensor> outputs,
                     std::span<const Tensor> seeds);

}  // namespace reel::internal
