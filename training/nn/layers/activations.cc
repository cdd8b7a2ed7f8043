#include "reel/training/nn/layers/activations.h"

#include "reel/core/base/fail.h"

namespace reel::nn {

Elu::Elu(double alpha) : alpha_(alpha) { describe(internal::to_text("Elu(", alpha, ')')); }

LeakyRelu::LeakyRelu(double negative_slope) : negative_slope_(negative_slope) {
  describe(internal::to_text("LeakyRelu(", negative_slope, ')'));
}

}  // namespace reel::nn
