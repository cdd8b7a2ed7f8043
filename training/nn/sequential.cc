#include "reel/training/nn/sequential.h"

#include <string>
#include <utility>

#include "reel/training/usage.h"

namespace reel::nn {

Sequential::Sequential(std::vector<Layer> layers) : layers_(std::move(layers)) {
  for (std::size_t i = 0; i < layers_.size(); ++i) {
    if (const std::optional<Module>& module = layers_[i].module_)
      add_child(std::to_string(i), *module, *layers_[i].type_);
  }
}

Tensor Sequential::operator()(const Tensor& x) const {
  Tensor value = x;
  for (const Layer& layer : layers_) {
    // A plain function registers nothing, so a Trainer looks at what it computes with.
    std::optional<internal::Usage::InModel> in_model;
    if (!layer.module_) in_model.emplace();
    value = layer.forward_(value);
  }
  return value;
}

}  // namespace reel::nn
