#include "reel/training/nn/module.h"

#include "reel/core/base/fail.h"
#include "reel/core/base/map_each.h"
#include "reel/core/ops/conversion.h"
#include "reel/training/nn/module_list.h"
#include "reel/training/nn/module_state.h"
#include "reel/training/state.h"

namespace reel {
namespace internal {
namespace {

constinit thread_local nn::LayerDefaultsOptions layer_defaults;

}  // namespace

Tensor with_layer_defaults(const Tensor& value) {
  const bool converts = layer_defaults.dtype && is_floating(value.dtype());
  return cast(value, converts ? *layer_defaults.dtype : value.dtype())
      .to(layer_defaults.device.value_or(value.device()));
}

std::size_t layer_position(const char* owner, std::int64_t index, std::size_t count) {
  const auto size = static_cast<std::int64_t>(count);
  if (index < -size || index >= size)
    fail(ErrorKind::kIndex, owner, ": there is no layer ", index, " among ", size);
  return index < 0 ? index + size : index;
}

void ModuleState::walk(Visit visit, const std::string& prefix) {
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

std::vector<NamedVariable> ModuleState::list(Members which) {
  std::vector<NamedVariable> found;
  walk([&](const std::string& prefix, const ModuleState& module) {
    const auto add = [&](const std::vector<NamedVariable>& own) {
      for (const auto& [name, variable] : own) found.push_back({prefix + name, variable});
    };
    if ((which & kParameters) != 0) add(module.parameters);
    if ((which & kBuffers) != 0) add(module.buffers);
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
  return internal::without_aliases(state_->list(ModuleState::kParameters));
}

std::vector<Variable> Module::trainable_parameters() const {
  std::vector<Variable> all = parameters();
  std::erase_if(all, [](const Variable& parameter) { return !parameter.trainable(); });
  return all;
}

std::vector<Variable> Module::buffers() const {
  return internal::map_each(named_buffers(), &NamedVariable::variable);
}

std::vector<NamedVariable> Module::named_buffers() const {
  return internal::without_aliases(state_->list(ModuleState::kBuffers));
}

std::int64_t Module::parameter_count() const {
  std::int64_t count = 0;
  for (const Variable& parameter : parameters()) count += parameter.size();
  return count;
}

std::vector<NamedVariable> Module::variables() const { return state_->list(ModuleState::kBoth); }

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
  return register_parameter(name, Variable(internal::with_layer_defaults(value)));
}

Variable Module::register_parameter(const std::string& name, const Variable& shared) {
  state_->claim(name);
  shared.set_name(name);
  return state_->parameters.emplace_back(name, shared).variable;
}

Variable Module::register_buffer(const std::string& name, const Tensor& value) {
  state_->claim(name);
  const Variable buffer(internal::with_layer_defaults(value), {.trainable = false, .name = name});
  return state_->buffers.emplace_back(name, buffer).variable;
}

StoredWeight Module::register_weight(const std::string& name, const StoredWeight& weight) {
  state_->claim(name);
  weight.variable().set_name(name);
  (weight.format() ? state_->buffers : state_->parameters).emplace_back(name, weight.variable());
  return weight;
}

void Module::describe(std::string description) { state_->description = std::move(description); }

void Module::add_child(const std::string& name, const Module& child, const std::type_info& type) {
  child.state_->walk([&](const std::string&, const ModuleState& below) {
    if (&below == state_.get())
      internal::fail(ErrorKind::kInvalidArgument, "a module cannot be registered inside itself");
  });
  state_->claim(name);
  state_->children.push_back({name, child, &type});
  const std::string prefix = (state_->path.empty() ? name : state_->path + '.' + name) + '.';
  for (const auto& [path, variable] : child.variables()) variable.set_name(prefix + path);
  child.state_->walk([](const std::string& path,
                        ModuleState& below) { below.path = path.substr(0, path.size() - 1); },
                     prefix);
}

LayerScope::LayerScope(const Module& module) : outer_(internal::running_layer) {
  const std::string& path = ModuleState::of(module).path;
  if (!path.empty()) internal::running_layer = &path;
}

LayerScope::~LayerScope() { internal::running_layer = outer_; }

LayerDefaults::LayerDefaults(const LayerDefaultsOptions& options)
    : outer_(internal::layer_defaults) {
  if (options.dtype && !is_floating(*options.dtype)) {
    internal::fail(ErrorKind::kDTypeMismatch,
                   "LayerDefaults: a module takes a floating-point dtype, not ", *options.dtype);
  }
  if (options.dtype) internal::layer_defaults.dtype = options.dtype;
  if (options.device) internal::layer_defaults.device = options.device;
}

LayerDefaults::~LayerDefaults() { internal::layer_defaults = outer_; }

}  // namespace nn
}  // namespace reel
