#include "reel/training/state.h"

#include <set>
#include <string_view>

#include <absl/container/flat_hash_set.h>
#include <absl/strings/str_join.h>

#include "reel/core/fail.h"
#include "reel/core/tensor_data.h"

namespace reel::internal {
namespace {

constexpr std::size_t kMostListed = 10;

using Identities = absl::flat_hash_set<const VariableState*>;

std::vector<std::string> differences(const std::vector<NamedVariable>& variables,
                                     const TensorMap& values) {
  std::vector<std::string> found;
  std::set<std::string_view> known;
  Identities given;
  for (const auto& [name, variable] : variables) {
    known.insert(name);
    const auto value = values.find(name);
    if (value == values.end()) continue;
    given.insert(&state_of(variable));
    const TensorType expected{variable.dtype(), variable.shape()};
    if (type_of(value->second) != expected) {
      found.push_back(
          to_text('"', name, "\" is ", type_of(value->second), ", expected ", expected));
    }
  }
  for (const auto& [name, variable] : without_aliases(variables)) {
    if (!given.contains(&state_of(variable))) found.push_back(to_text('"', name, "\" is missing"));
  }
  for (const auto& [name, value] : values) {
    if (!known.contains(name)) found.push_back(to_text('"', name, "\" is unknown"));
  }
  return found;
}

}  // namespace

std::vector<NamedVariable> without_aliases(std::vector<NamedVariable> variables) {
  Identities seen;
  std::erase_if(variables, [&](const NamedVariable& named) {
    return !seen.insert(&state_of(named.variable)).second;
  });
  return variables;
}

TensorMap snapshot(const std::vector<NamedVariable>& variables) {
  TensorMap values;
  for (const auto& [name, variable] : without_aliases(variables)) values[name] = variable.value();
  return values;
}

void restore(const std::vector<NamedVariable>& variables, const TensorMap& values) {
  std::vector<std::string> problems = differences(variables, values);
  if (problems.size() > kMostListed) {
    problems[kMostListed] = to_text("and ", problems.size() - kMostListed, " more");
    problems.resize(kMostListed + 1);
  }
  if (!problems.empty())
    fail(ErrorKind::kInvalidArgument, "load_state: ", absl::StrJoin(problems, "; "));
  for (const auto& [name, variable] : variables) {
    if (const auto value = values.find(name); value != values.end()) variable.assign(value->second);
  }
}

}  // namespace reel::internal
