#include "reel/core/base/handle.h"

#include <unordered_map>

namespace reel::internal {
namespace {

constinit thread_local CloneScope* innermost = nullptr;

}  // namespace

struct CloneScope::Copies : std::unordered_map<const HandleState*, Ref<HandleState>> {};

CloneScope::CloneScope()
    : copies_(std::make_unique<Copies>()), outer_(std::exchange(innermost, this)) {}

CloneScope::~CloneScope() { innermost = outer_; }

void CloneScope::keep(HandleState* state) { copies_->emplace(state, state); }

Ref<HandleState> CloneScope::copy_of(const Ref<HandleState>& state) {
  if (innermost == nullptr) return state;
  Copies& copies = *innermost->copies_;
  if (const auto found = copies.find(state.get()); found != copies.end()) return found->second;
  Ref<HandleState> copy = state->duplicate();
  copies.emplace(state.get(), copy);
  innermost->keep(copy.get());
  return copy;
}

}  // namespace reel::internal
