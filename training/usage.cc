#include "reel/training/usage.h"

#include <algorithm>
#include <utility>

#include "reel/core/dispatch/context.h"
#include "reel/core/tensor/variable_state.h"

namespace reel::internal {
namespace {

constinit thread_local int model_depth = 0;

}  // namespace

Usage::InModel::InModel() { ++model_depth; }
Usage::InModel::~InModel() { --model_depth; }

bool& Usage::add(const Variable& variable) {
  const auto [entry, is_new] = is_considered_.try_emplace(&state_of(variable), false);
  if (is_new) variables_.push_back(variable);
  return entry->second;
}

void Usage::Scope::on_use_with_history(const Variable& variable) {
  // An outer scope belongs to another model, which has called this one's Trainer.
  if (context.observer != this || model_depth == 0) return;
  if (!std::exchange(usage_.add(variable), true)) usage_.model_weights.push_back(variable);
}

void Usage::Scope::before_draw(const Generator& generator) {
  const auto is_same = [&](const Source& source) { return source.generator.aliases(generator); };
  if (!generator.aliases(default_generator()) && std::ranges::none_of(usage_.generators_, is_same))
    usage_.generators_.push_back({generator, generator.position()});
}

void Usage::forget_temporaries() {
  std::erase_if(variables_, [&](const Variable& variable) {
    const VariableState& state = state_of(variable);
    return state.is_unshared() && is_considered_.erase(&state) > 0;
  });
  std::erase_if(generators_, [](const Source& source) { return is_last_handle(source.generator); });
}

}  // namespace reel::internal
