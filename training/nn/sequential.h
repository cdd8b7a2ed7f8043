#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <optional>
#include <utility>
#include <vector>

#include "reel/training/nn/module_list.h"

namespace reel::nn {

// Layers applied one after another, and named "0", "1" and so on. Build it with braces: parentheses
// would let the compiler make the layers, and so draw their weights, in any order. The layers
// may lie on different devices, and each is handed its input on its own.
class Sequential : public Cloneable<Sequential> {
 public:
  // A module or a plain function, from one tensor to one. A module that a lambda captures is not
  // registered, so a Trainer refuses it unless the optimizer has its parameters or they are frozen.
  class Layer {
   public:
    template <std::invocable<const Tensor&> Function = Tensor (*)(const Tensor&)>
      requires(!std::same_as<Function, Layer>)
    Layer(Function function) : type_(&typeid(Function)) {
      if constexpr (std::derived_from<Function, Module>) module_.emplace(function);
      forward_ = std::move(function);
    }

    Tensor operator()(const Tensor& x) const;
    // Its parameters and the like. A plain function has none.
    const std::optional<Module>& module() const { return module_; }

   private:
    friend class Sequential;

    std::function<Tensor(const Tensor&)> forward_;
    std::optional<Module> module_;
    const std::type_info* type_;
  };

  Sequential() = default;
  Sequential(std::initializer_list<Layer> layers) : Sequential(std::vector<Layer>(layers)) {}
  explicit Sequential(const std::vector<Layer>& layers);

  Tensor operator()(const Tensor& x) const;

  // Adds a last layer. An optimizer that exists already does not get its parameters.
  void append(const Layer& layer);

  // A negative index counts from the end.
  std::int64_t size() const { return std::ssize(list_->layers); }
  const Layer& operator[](std::int64_t index) const;
  auto begin() const { return list_->layers.cbegin(); }
  auto end() const { return list_->layers.cend(); }

 private:
  using List = internal::LayerList<Layer>;
  internal::Handle<List> list_{internal::make_ref<List>()};
};

}  // namespace reel::nn
