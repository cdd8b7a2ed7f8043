#include "reel/training/nn/layers/dropout.h"

#include "reel/core/base/fail.h"
#include "reel/core/ops/composite.h"
#include "reel/core/ops/nn/dropout.h"
#include "reel/core/ops/nn/windows.h"

namespace reel::nn {

Dropout::Dropout(double rate) : rate_(internal::checked_dropout("Dropout", rate)) {
  describe(internal::to_text("Dropout(", rate, ')'));
}

Tensor Dropout::operator()(const Tensor& x) const { return is_training() ? dropout(x, rate_) : x; }

Dropout2d::Dropout2d(double rate) : rate_(internal::checked_dropout("Dropout2d", rate)) {
  describe(internal::to_text("Dropout2d(", rate, ')'));
}

Tensor Dropout2d::operator()(const Tensor& x) const {
  using namespace internal;
  const LayerScope scope(*this);
  check_image("Dropout2d", x, 2);
  if (!is_training() || rate_ == 0) return x;
  return of_floats("Dropout2d", x, [&](const Tensor& t) {
    const Shape channels = joined({sub_shape(t.shape(), 0, t.rank() - 2), {1, 1}});
    return t * dropout(filled("Dropout2d", channels, 1, t), rate_);
  });
}

}  // namespace reel::nn
