#pragma once

#include <concepts>
#include <cstdint>
#include <iosfwd>
#include <optional>
#include <string>
#include <typeinfo>
#include <vector>

#include "reel/core/base/handle.h"
#include "reel/core/tensor/tensor.h"
#include "reel/core/tensor/variable.h"
#include "reel/training/nn/stored_weight.h"

namespace reel {
namespace nn {
class Module;
}  // namespace nn

namespace internal {
struct ModuleState;
void print_module(std::ostream& out, const nn::Module& module, const std::type_info& type);
// `value`, as the thread's LayerDefaults would have it.
Tensor with_layer_defaults(const Tensor& value);
}  // namespace internal

namespace nn {

// The base of layers and models. A derived type registers its parameters, buffers and children as
// it is built, and gives its forward pass as `operator()`, with any signature. Copies share all
// that was registered.
//
//   struct Scaled : nn::Module {
//     nn::Linear linear = register_module("linear", nn::Linear(96, 20));
//     Variable scale = register_parameter("scale", ones({20}));
//     Tensor operator()(const Tensor& x) const { return linear(x) * scale; }
//   };
class Module {
 public:
  Module();

  // Its own and its children's, frozen ones included. One that is shared is listed once.
  std::vector<Variable> parameters() const;
  std::vector<NamedVariable> named_parameters() const;

  // Those of them that are not frozen, and the buffers, such as batch norm's running figures.
  std::vector<Variable> trainable_parameters() const;
  std::vector<Variable> buffers() const;
  std::vector<NamedVariable> named_buffers() const;

  // How many numbers the parameters hold.
  std::int64_t parameter_count() const;

  // Every parameter and buffer, under each path that leads to it.
  std::vector<NamedVariable> variables() const;

  // These reach its children too. A module starts in training mode.
  void train(bool on = true) const;
  void eval() const { train(false); }
  bool is_training() const;

  // Freezes every parameter, or thaws them. Buffers stay as they are.
  void set_trainable(bool trainable) const;

  // Converts the floating-point parameters and buffers, and the optimizer state that goes with
  // them.
  void to(DType dtype) const;
  // Moves every Variable. Its optimizer's state follows.
  void to(Device device) const;
  // Where its first Variable lies, or the default device if it has none.
  Device device() const;

 protected:
  // Each returns what it registered. Passing a Variable shares it with whoever else has it.
  Variable register_parameter(const std::string& name, const Tensor& value);
  Variable register_parameter(const std::string& name, const Variable& shared);
  Variable register_buffer(const std::string& name, const Tensor& value);
  // Floats become a parameter, and quantised blocks, which cannot be trained, a buffer.
  StoredWeight register_weight(const std::string& name, const StoredWeight& weight);
  template <std::derived_from<Module> Child>
  Child register_module(const std::string& name, Child child) {
    add_child(name, child, typeid(Child));
    return child;
  }

  // What printing calls it, such as "Linear(96, 20)". Without this it is the name of its type.
  void describe(std::string description);

 private:
  friend struct internal::ModuleState;
  friend class Sequential;

  void add_child(const std::string& name, const Module& child, const std::type_info& type);

  internal::Handle<internal::ModuleState> state_;
};

// While one of these lives, each error on its thread ends with the module's path in its model. The
// built-in layers make one in their forward pass, and so may yours.
class LayerScope {
 public:
  explicit LayerScope(const Module& module);
  ~LayerScope();
  LayerScope(const LayerScope&) = delete;
  LayerScope& operator=(const LayerScope&) = delete;

 private:
  const std::string* outer_;
};

// For LayerDefaults. What is left unset stays as an outer one has it.
struct LayerDefaultsOptions {
  std::optional<DType> dtype = {};  // Of the floating-point parameters and buffers.
  std::optional<Device> device = {};
};

// While one of these lives, each tensor that a module of any type registers on its thread is
// converted and moved at once. So a large model never exists whole in f32, or on the CPU.
//
//   const nn::LayerDefaults defaults({.dtype = DType::kBF16, .device = Device::vulkan()});
class LayerDefaults {
 public:
  explicit LayerDefaults(const LayerDefaultsOptions& options);
  ~LayerDefaults();
  LayerDefaults(const LayerDefaults&) = delete;
  LayerDefaults& operator=(const LayerDefaults&) = delete;

 private:
  LayerDefaultsOptions outer_;
};

// A line for the module and for each one below it, with their parameter counts.
template <std::derived_from<Module> Type>
std::ostream& operator<<(std::ostream& out, const Type& module) {
  internal::print_module(out, module, typeid(Type));
  return out;
}

// A module with the same values that shares nothing with `module`: its members are cloned too,
// graphs and compiled functions included, and so is all that its lambdas capture by value.
template <std::derived_from<Module> Type>
Type clone(const Type& module) {
  const internal::CloneScope scope;
  return module;
}

// Derive `Self` from this in place of Module to have `clone` as a member.
template <typename Self>
class Cloneable : public Module {
 public:
  Self clone() const { return nn::clone(static_cast<const Self&>(*this)); }
};

}  // namespace nn
}  // namespace reel
