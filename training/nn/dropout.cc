#include "reel/training/nn/dropout.h"

#include "reel/core/fail.h"
#include "reel/core/ops/dropout.h"

namespace reel::nn {

Dropout::Dropout(double rate) : rate_(internal::checked_dropout("Dropout", rate)) {
  describe(internal::to_text("Dropout(", rate, ')'));
}

Tensor Dropout::operator()(const Tensor& x) const { return is_training() ? dropout(x, rate_) : x; }

}  // namespace reel::nn
