#pragma once

#include <string>
#include <typeinfo>
#include <vector>

#include <absl/container/flat_hash_set.h>
#include <absl/functional/function_ref.h>

#include "reel/core/tensor/flag.h"
#include "reel/training/nn/module.h"

namespace reel::internal {

struct ModuleState final : HandleState {
  struct Child {
    std::string name;
    nn::Module module;
    const std::type_info* type;
  };
  using Visit = absl::FunctionRef<void(const std::string& prefix, ModuleState&)>;

  static ModuleState& of(const nn::Module& module) { return *module.state_.get(); }

  Ref<HandleState> duplicate() override { return make_ref<ModuleState>(*this); }

  // Visits this module and then those below it, each with the prefix of its members' paths.
  void walk(Visit visit, const std::string& prefix = "");
  enum Members : std::uint8_t { kParameters = 1, kBuffers = 2, kBoth = kParameters | kBuffers };
  std::vector<NamedVariable> list(Members which);
  // Its first parameter or buffer, or else that of a module below it. Null if there is none.
  const Variable* first_variable() const;
  void claim(const std::string& name);

  Flag training{true};
  std::string description;
  std::string path;  // In the model that registered it last. It is empty for a whole model.
  std::vector<NamedVariable> parameters;
  std::vector<NamedVariable> buffers;
  std::vector<Child> children;
  absl::flat_hash_set<std::string> names;
};

}  // namespace reel::internal
