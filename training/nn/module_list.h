#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "reel/training/nn/module.h"

namespace reel {
namespace internal {

// `index` counted from the front. Throws kIndex, in the name of `owner`, if it is out of range.
std::size_t layer_position(const char* owner, std::int64_t index, std::size_t count);

// The layers of a module that can grow. Its copies share them, as they share what is registered.
template <typename Layer>
struct LayerList final : HandleState {
  Ref<HandleState> duplicate() override { return make_ref<LayerList>(*this); }

  std::vector<Layer> layers;
};

}  // namespace internal

namespace nn {

// Modules of one type, named "0", "1" and so on, for a model to call as it likes.
//
//   nn::ModuleList<Block> blocks =
//       register_module("blocks", nn::ModuleList(4, [] { return Block(); }));
//   ...
//   for (const Block& block : blocks) x = block(x);
template <std::derived_from<Module> Layer>
class ModuleList : public Cloneable<ModuleList<Layer>> {
 public:
  ModuleList() = default;
  ModuleList(std::initializer_list<Layer> layers) {
    for (const Layer& layer : layers) append(layer);
  }
  // Calls `make` for each, so that they share no weights.
  template <std::invocable Make>
  ModuleList(std::int64_t count, Make make) {
    for (std::int64_t i = 0; i < count; ++i) append(make());
  }

  // An optimizer that exists already does not get the layer's parameters.
  void append(const Layer& layer) {
    list_->layers.push_back(this->register_module(std::to_string(size()), layer));
  }

  // A negative index counts from the end.
  std::int64_t size() const { return std::ssize(list_->layers); }
  const Layer& operator[](std::int64_t index) const {
    return list_->layers[internal::layer_position("ModuleList", index, size())];
  }
  auto begin() const { return list_->layers.cbegin(); }
  auto end() const { return list_->layers.cend(); }

 private:
  using List = internal::LayerList<Layer>;
  internal::Handle<List> list_{internal::make_ref<List>()};
};

template <std::invocable Make>
ModuleList(std::int64_t, Make) -> ModuleList<std::invoke_result_t<Make>>;

}  // namespace nn
}  // namespace reel
