#include "reel/training/state.h"

#include <algorithm>
#include <array>
#include <set>
#include <string_view>

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <absl/strings/str_join.h>

#include "reel/core/base/fail.h"
#include "reel/core/ops/basic.h"
#include "reel/core/tensor/tensor_data.h"
#include "reel/core/tensor/variable_state.h"

namespace reel::internal {
namespace {

constexpr std::size_t kMostListed = 4;

bool are_identical(const Tensor& a, const Tensor& b) {
  return &data_of(a) == &data_of(b) || bytes_of(a, "load_state") == bytes_of(b, "load_state");
}

// The names of `variables` that `values` lacks, and those of `values` that are not among them.
LoadResult unmatched(const std::vector<NamedVariable>& variables, const TensorMap& values) {
  std::set<std::string_view> known;
  absl::flat_hash_set<const VariableState*> given;
  for (const auto& [name, variable] : variables) {
    known.insert(name);
    if (values.contains(name)) given.insert(&state_of(variable));
  }
  LoadResult names;
  for (const auto& [name, variable] : without_aliases(variables)) {
    if (!given.contains(&state_of(variable)) && !state_of(variable).may_be_unsaved)
      names.missing.push_back(name);
  }
  for (const auto& [name, value] : values) {
    if (!known.contains(name)) names.unknown.push_back(name);
  }
  return names;
}

Tensor rounded_to(DType dtype, const Tensor& value, const std::string& name) {
  // Not every device has f64.
  const Tensor source =
      value.is<double>() || dtype == DType::kF64 ? value.to(Device::cpu()) : value;
  Tensor rounded = cast(source, dtype);
  if (largest_finite(dtype) < largest_finite(value.dtype()) &&
      any(isinf(rounded) & !isinf(source)).item<bool>()) {
    fail(ErrorKind::kInvalidArgument, "load_state: \"", name,
         "\" has a number that is too large for ", dtype);
  }
  return rounded;
}

}  // namespace

// A few of each kind of difference, so that names which differ by a prefix are seen side by side.
std::vector<std::string> misfits(const std::vector<NamedVariable>& variables,
                                 const TensorMap& values) {
  std::array<std::vector<std::string>, 4> kinds;
  auto& [mistyped, conflicting, missing, unknown] = kinds;
  absl::flat_hash_map<const VariableState*, TensorMap::const_iterator> given;
  for (const auto& [name, variable] : variables) {
    const auto value = values.find(name);
    if (value == values.end()) continue;
    const auto [first, is_first] = given.try_emplace(&state_of(variable), value);
    const TensorType expected{variable.dtype(), variable.shape()};
    if (type_of(value->second) != expected) {
      mistyped.push_back(
          to_text('"', name, "\" is ", type_of(value->second), ", expected ", expected));
    } else if (!is_first && !are_identical(first->second->second, value->second)) {
      conflicting.push_back(to_text('"', first->second->first, "\" and \"", name,
                                    "\" are one tied weight, but their values differ"));
    }
  }
  const LoadResult names = unmatched(variables, values);
  for (const std::string& name : names.missing) missing.push_back('"' + name + "\" is missing");
  for (const std::string& name : names.unknown) unknown.push_back('"' + name + "\" is unknown");

  std::vector<std::string> listed;
  for (const std::vector<std::string>& kind : kinds) {
    listed.insert(listed.end(), kind.begin(), kind.begin() + std::min(kind.size(), kMostListed));
    if (kind.size() > kMostListed)
      listed.back() += to_text(", with ", kind.size() - kMostListed, " more like it");
  }
  return listed;
}

std::vector<NamedVariable> without_aliases(std::vector<NamedVariable> variables) {
  absl::flat_hash_set<const VariableState*> seen;
  std::erase_if(variables, [&](const NamedVariable& named) {
    return !seen.insert(&state_of(named.variable)).second;
  });
  return variables;
}

TensorMap snapshot(const std::vector<NamedVariable>& variables) {
  TensorMap values;
  for (const auto& [name, variable] : variables) values[name] = variable.value();
  return values;
}

void restore(const std::vector<NamedVariable>& variables, const TensorMap& values) {
  const std::vector<std::string> problems = misfits(variables, values);
  if (!problems.empty())
    fail(ErrorKind::kInvalidArgument, "load_state: ", absl::StrJoin(problems, "; "));
  // All are moved first, since that may fail.
  std::vector<std::pair<Variable, Tensor>> moved;
  for (const auto& [name, variable] : variables) {
    if (const auto value = values.find(name); value != values.end())
      moved.emplace_back(variable, value->second.to(variable.device()));
  }
  for (const auto& [variable, value] : moved) variable.assign(value);
}

LoadResult load(const std::vector<NamedVariable>& variables, TensorMap values,
                const LoadOptions& options) {
  std::vector<NamedVariable> given;
  for (const auto& [name, variable] : variables) {
    const auto value = values.find(name);
    if (value == values.end()) continue;
    given.push_back({name, variable});
    Tensor& tensor = value->second;
    if (tensor.dtype() != variable.dtype() && tensor.shape() == variable.shape() &&
        is_floating(tensor.dtype()) && is_floating(variable.dtype()))
      tensor = rounded_to(variable.dtype(), tensor, name);
  }
  LoadResult left_out = unmatched(variables, values);
  if (!options.strict) {
    for (const std::string& name : left_out.unknown) values.erase(name);
  }
  restore(options.strict ? variables : given, values);
  return left_out;
}

}  // namespace reel::internal
