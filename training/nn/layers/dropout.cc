#include "reel/training/nn/layers/dropout.h"

#include "reel/core/base/fail.h"
#include "reel/core/ops/nn/dropout.h"

namespace reel::nn {

Dropout::Dropout(double rate) : rate_(internal::checked_dropout("Dropout", rate)) {
  describe(internal::to_text("Dropout(", rate, ')'));
}

Tensor Dropout::operator()(const Tensor& x) const { return is_training() ? dropout(x, rate_) : x; }

}  // namespace reel::nn
