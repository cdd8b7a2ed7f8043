#include "reel/training/nn/module.h"

#include <absl/container/flat_hash_set.h>
#include <absl/functional/function_ref.h>

#include "reel/core/column.h"
#include "reel/core/fail.h"
#include "reel/core/flag.h"
#include "reel/training/state.h"

namespace reel {
namespace internal {

struct ModuleState final : HandleState {
  struct Child {
    std::string name;
    nn::Module module;
  };

  Ref<HandleState> duplicate() override { return make_ref<ModuleState>(*this); }

  // Visits this module and then those below it, each with the prefix of its members' paths.
  void walk(absl::FunctionRef<void(const std::string&, const ModuleState&)> visit,
            const std::string& prefix = "") const {
    visit(prefix, *this);
    for (const Child& child : children) child.module.state_->walk(visit, prefix + child.name + ".");
  }

  std::vector<NamedVariable> list(bool with_buffers) const {
    std::vector<NamedVariable> found;
    walk([&](const std::string& prefix, const ModuleState& module) {
      for (const auto& [name, variable] : module.parameters)
        found.push_back({prefix + name, variable});
      if (!with_buffers) return;
      for (const auto& [name, variable] : module.buffers)
        found.push_back({prefix + name, variable});
    });
    return found;
  }

  void claim(const std::string& name) {
    if (name.empty() || !names.insert(name).second) {
      fail(ErrorKind::kInvalidArgument, "a module's members need distinct names, and \"", name,
           "\" is empty or taken");
    }
  }

  Flag training{true};
  std::vector<NamedVariable> parameters;
  std::vector<NamedVariable> buffers;
  std::vector<Child> children;
  absl::flat_hash_set<std::string> names;
};

}  // namespace internal

namespace nn {

using internal::ModuleState;

Module::Module() : state_(internal::make_ref<ModuleState>()) {}

std::vector<Variable> Module::parameters() const {
  return internal::column(named_parameters(), &NamedVariable::variable);
}

std::vector<NamedVariable> Module::named_parameters() const {
  return internal::without_aliases(state_->list(/*with_buffers=*/false));
}

std::vector<NamedVariable> Module::variables() const { return state_->list(/*with_buffers=*/true); }

void Module::train(bool on) const {
  state_->walk([on](const std::string&, const ModuleState& module) { module.training.set(on); });
}

bool Module::is_training() const { return state_->training.get(); }

void Module::to(DType dtype) const {
  if (!is_floating(dtype)) {
    internal::fail(ErrorKind::kDTypeMismatch, "to: a module takes a floating-point dtype, not ",
                   dtype);
  }
  for (const auto& [name, variable] : variables()) {
    if (is_floating(variable.dtype())) variable.to(dtype);
  }
}

void Module::to(Device device) const {
  for (const auto& [name, variable] : variables()) variable.to(device);
}

Variable Module::register_parameter(const std::string& name, const Tensor& value) {
  return register_parameter(name, Variable(value));
}

Variable Module::register_parameter(const std::string& name, const Variable& shared) {
  state_->claim(name);
  shared.set_name(name);
  return state_->parameters.emplace_back(name, shared).variable;
}

Variable Module::register_buffer(const std::string& name, const Tensor& value) {
  state_->claim(name);
  return state_->buffers.emplace_back(name, Variable(value, {.trainable = false, .name = name}))
      .variable;
}

void Module::add_child(const std::string& name, const Module& child) {
  state_->claim(name);
  state_->children.push_back({name, child});
  for (const auto& [path, variable] : child.variables())
    variable.set_name(internal::to_text(name, '.', path));
}

}  // namespace nn
}  // namespace reel
