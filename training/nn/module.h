#pragma once

#include <concepts>
#include <string>
#include <vector>

#include "reel/core/handle.h"
#include "reel/core/tensor.h"
#include "reel/core/variable.h"

namespace reel {
namespace internal {
struct ModuleState;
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

  // Every parameter and buffer, under each path that leads to it.
  std::vector<NamedVariable> variables() const;

  // These reach its children too. A module starts in training mode.
  void train(bool on = true) const;
  void eval() const { train(false); }
  bool is_training() const;

  // Converts the floating-point parameters and buffers, and the optimizer state that goes with
  // them.
  void to(DType dtype) const;
  // Moves every Variable. Its optimizer's state follows.
  void to(Device device) const;

 protected:
  // Each returns what it registered. Passing a Variable shares it with whoever else has it.
  Variable register_parameter(const std::string& name, const Tensor& value);
  Variable register_parameter(const std::string& name, const Variable& shared);
  Variable register_buffer(const std::string& name, const Tensor& value);
  template <std::derived_from<Module> Child>
  Child register_module(const std::string& name, Child child) {
    add_child(name, child);
    return child;
  }

 private:
  friend struct internal::ModuleState;

  void add_child(const std::string& name, const Module& child);

  internal::Handle<internal::ModuleState> state_;
};

// A module with the same values that shares nothing with `module`.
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
