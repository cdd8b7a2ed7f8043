#include "reel/training/nn/module.h"

#include "reel/core/base/fail.h"
#include "reel/core/base/map_each.h"
#include "reel/training/nn/module_state.h"
#include "reel/training/state.h"

namespace reel {
namespace internal {

void ModuleState::walk(Visit visit, const std::string& prefix) const {
  visit(prefix, *this);
  for (const Child& child : children) of(child.module).walk(visit, prefix + child.name + ".");
}

const Variable* ModuleState::first_variable() const {
  if (!parameters.empty()) return &parameters[0].variable;
  if (!buffers.empty()) return &buffers[0].variable;
  for (const Child& child : children) {
    if (const Variable* first = of(child.module).first_variable()) return first;
  }
  return nullptr;
}

std::vector<NamedVariable> ModuleState::list(bool with_buffers) const {
  std::vector<NamedVariable> found;
  walk([&](const std::string& prefix, const ModuleState& module) {
    for (const auto& [name, variable] : module.parameters)
      found.push_back({prefix + name, variable});
    if (!with_buffers) return;
    for (const auto& [name, variable] : module.buffers) found.push_back({prefix + name, variable});
  });
  return found;
}

void ModuleState::claim(const std::string& name) {
  if (name.empty() || !names.insert(name).second) {
    fail(ErrorKind::kInvalidArgument, "a module's members need distinct names, and \"", name,
         "\" is empty or taken");
  }
}

}  // namespace internal

namespace nn {

using internal::ModuleState;

Module::Module() : state_(internal::make_ref<ModuleState>()) {}

std::vector<Variable> Module::parameters() const {
  return internal::map_each(named_parameters(), &NamedVariable::variable);
}

std::vector<NamedVariable> Module::named_parameters() const {
  return internal::without_aliases(state_->list(/*with_buffers=*/false));
}

std::int64_t Module::parameter_count() const {
  std::int64_t count = 0;
  for (const Variable& parameter : parameters()) count += parameter.size();
  return count;
}

std::vector<NamedVariable> Module::variables() const { return state_->list(/*with_buffers=*/true); }

void Module::train(bool on) const {
  state_->walk([on](const std::string&, const ModuleState& module) { module.training.set(on); });
}

bool Module::is_training() const { return state_->training.get(); }

void Module::set_trainable(bool trainable) const {
  for (const Variable& parameter : parameters()) parameter.set_trainable(trainable);
}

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

Device Module::device() const {
  const Variable* first = state_->first_variable();
  return first != nullptr ? first->device() : default_device();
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

void Module::describe(std::string description) { state_->description = std::move(description); }

void Module::add_child(const std::string& name, const Module& child, const std::type_info& type) {
  state_->claim(name);
  state_->children.push_back({name, child, &type});
  for (const auto& [path, variable] : child.variables())
    variable.set_name(internal::to_text(name, '.', path));
}

}  // namespace nn
}  // namespace reel
