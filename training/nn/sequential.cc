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

Tensor Sequential::Layer::operator()(const Tensor& x) const {
  if (module_) {
    const LayerScope scope(*module_);
    return forward_(moved_to(*module_, x));
  }
  // A plain function registers nothing, so a Trainer looks at what it computes with.
  const internal::Usage::InModel in_model;
  return forward_(x);
}

Sequential::Sequential(const std::vector<Layer>& layers) {
  for (const Layer& layer : layers) append(layer);
}

void Sequential::append(const Layer& layer) {
  if (layer.module_) add_child(std::to_string(size()), *layer.module_, *layer.type_);
  list_->layers.push_back(layer);
}

const Sequential::Layer& Sequential::operator[](std::int64_t index) const {
  return list_->layers[internal::layer_position("Sequential", index, size())];
}

Tensor Sequential::operator()(const Tensor& x) const {
  const LayerScope scope(*this);
  Tensor value = x;
  for (const Layer& layer : *this) value = layer(value);
  return value;
}

}  // namespace reel::nn
