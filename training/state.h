#pragma once

#include <concepts>
#include <string>
#include <vector>

#include "reel/core/io/safetensors.h"
#include "reel/core/tensor/variable.h"

namespace reel {

// For `load_state`.
struct LoadOptions {
  // Whether a name that is missing or unknown is an error. If not, it is only reported.
  bool strict = true;
};

// What `load_state` left out.
struct LoadResult {
  std::vector<std::string> missing;  // The Variables that were given no value, and keep their own.
  std::vector<std::string> unknown;  // The values that no Variable took.
};

namespace internal {

// Keeps each Variable under its first name only.
std::vector<NamedVariable> without_aliases(std::vector<NamedVariable> variables);

// What keeps `values` from being assigned to `variables`.
std::vector<std::string> misfits(const std::vector<NamedVariable>& variables,
                                 const TensorMap& values);

TensorMap snapshot(const std::vector<NamedVariable>& variables);
void restore(const std::vector<NamedVariable>& variables, const TensorMap& values);
LoadResult load(const std::vector<NamedVariable>& variables, TensorMap values,
                const LoadOptions& options);

}  // namespace internal

// A module, an optimizer or a graph.
template <typename T>
concept Stateful = requires(const T& owner) {
  { owner.variables() } -> std::same_as<std::vector<NamedVariable>>;
};

// The present value of each Variable, under each of its names. Nothing is copied, and later
// training does not change it, so once the training thread has taken it any thread may read it.
TensorMap state(const Stateful auto& owner) { return internal::snapshot(owner.variables()); }

// Assigns them, rounding from one floating-point dtype to another. One name of a tied weight is
// enough. If a name is missing or unknown, a shape or another dtype differs, a number is too large
// for its new dtype, or a tied weight is given two values, it throws a list of what differs and
// changes nothing.
LoadResult load_state(const Stateful auto& owner, const TensorMap& values,
                      const LoadOptions& options = {}) {
  return internal::load(owner.variables(), values, options);
}

}  // namespace reel
