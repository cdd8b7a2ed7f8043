#include "reel/training/nn/layer_norm.h"

#include "reel/core/ops.h"

namespace reel::nn {

LayerNorm::LayerNorm(std::int64_t width, const LayerNormOptions& options)
    : weight_(register_parameter("weight", ones({width}))),
      bias_(register_parameter("bias", zeros({width}))),
      epsilon_(options.epsilon) {}

Tensor LayerNorm::operator()(const Tensor& x) const {
  return layer_norm(x, weight_, bias_, epsilon_);
}

}  // namespace reel::nn
