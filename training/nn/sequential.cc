#include "reel/training/nn/sequential.h"

#include <algorithm>
#include <string>
#include <utility>

#include "reel/core/tensor/variable_state.h"
#include "reel/training/nn/module_state.h"
#include "reel/training/usage.h"

namespace reel::nn {
namespace {

// `x`, on the device of a layer that lies wholly on another.
Tensor moved_to(const Module& layer, const Tensor& x) {
  const Variable* first = internal::ModuleState::of(layer).first_variable();
  if (first == nullptr || internal::state_of(*first).value()->device == x.device()) return x;
  const auto is_beside_first = [&](const NamedVariable& each) {
    return each.variable.device() == first->device();
  };
  return std::ranges::all_of(layer.variables(), is_beside_first) ? x.to(first->device()) : x;
}

}  // namespace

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
    value = layer.forward_(layer.module_ ? moved_to(*layer.module_, value) : value);
  }
  return value;
}

}  // namespace reel::nn
