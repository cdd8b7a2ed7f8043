#include "reel/training/nn/sequential.h"

#include <string>
#include <utility>

namespace reel::nn {

Sequential::Sequential(std::vector<Layer> layers) : layers_(std::move(layers)) {
  for (std::size_t i = 0; i < layers_.size(); ++i) {
    if (const std::optional<Module>& module = layers_[i].module_)
      add_child(std::to_string(i), *module, *layers_[i].type_);
  }
}

Tensor Sequential::operator()(const Tensor& x) const {
  Tensor value = x;
  for (const Layer& layer : layers_) value = layer.forward_(value);
  return value;
}

}  // namespace reel::nn
