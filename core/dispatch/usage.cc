#include "reel/core/dispatch/usage.h"

#include <algorithm>
#include <utility>

#include "reel/core/tensor/variable_state.h"

namespace reel::internal {
namespace {

constinit thread_local const Usage::Scope* innermost_scope = nullptr;
constinit thread_local int model_depth = 0;

}  // namespace

Usage::Scope::Scope(Usage& usage) : usage_(usage), outer_(std::exchange(innermost_scope, this)) {}
Usage::Scope::~Scope() { innermost_scope = outer_; }

Usage::InModel::InModel() { ++model_depth; }
Usage::InModel::~InModel() { --model_depth; }

bool Usage::is_active() { return innermost_scope != nullptr; }

bool& Usage::add(const Variable& variable) {
  const auto [entry, is_new] = is_considered_.try_emplace(&state_of(variable), false);
  if (is_new) variables_.push_back(variable);
  return entry->second;
}

void Usage::note(const Variable& variable) {
  for (const Scope* scope = innermost_scope; scope != nullptr; scope = scope->outer_)
    scope->usage_.add(variable);
}

void Usage::note_with_history(const Variable& variable) {
  if (innermost_scope == nullptr || model_depth == 0) return;
  Usage& usage = innermost_scope->usage_;
  if (!std::exchange(usage.add(variable), true)) usage.model_weights.push_back(variable);
}

void Usage::note_new(const Variable& variable) {
  if (innermost_scope != nullptr) innermost_scope->usage_.add(variable) = true;
}

void Usage::note(const Generator& generator) {
  for (const Scope* scope = innermost_scope; scope != nullptr; scope = scope->outer_) {
    std::vector<Source>& known = scope->usage_.generators_;
    const auto is_same = [&](const Source& source) { return source.generator.aliases(generator); };
    if (!generator.aliases(default_generator()) && std::ranges::none_of(known, is_same))
      known.push_back({generator, generator.position()});
  }
}

void Usage::forget_temporaries() {
  std::erase_if(variables_, [&](const Variable& variable) {
    const VariableState& state = state_of(variable);
    return state.is_unshared() && is_considered_.erase(&state) > 0;
  });
  std::erase_if(generators_,
                [](const Source& source) { return source.generator.state_->is_unshared(); });
}

}  // namespace reel::internal
