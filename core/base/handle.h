#pragma once

#include <memory>
#include <utility>

#include "reel/core/base/counted.h"

namespace reel::internal {

// The mutable state behind a Variable, a module or an optimizer.
class HandleState : public Counted {
 public:
  virtual Ref<HandleState> duplicate() = 0;
};

// While one of these lives, copying a Handle on its thread duplicates the state instead of
// sharing it, each state once. So an ordinary copy constructor clones a module of any type, and
// what was shared inside the original is shared inside the clone.
class CloneScope {
 public:
  CloneScope();
  ~CloneScope();
  CloneScope(const CloneScope&) = delete;
  CloneScope& operator=(const CloneScope&) = delete;

  // Leaves `state` shared between the original and the clone.
  void keep(HandleState* state);

  // What a copy of a handle to `state` points to, inside a scope or outside.
  static Ref<HandleState> copy_of(const Ref<HandleState>& state);

 private:
  struct Copies;
  std::unique_ptr<Copies> copies_;
  CloneScope* outer_;
};

// A shared handle that is never null, and that a CloneScope can duplicate.
template <typename State>
class Handle {
 public:
  explicit Handle(Ref<HandleState> state) : state_(std::move(state)) {}
  Handle(const Handle& other) : state_(CloneScope::copy_of(other.state_)) {}
  Handle& operator=(const Handle& other) = default;
  ~Handle() = default;

  State* get() const { return static_cast<State*>(state_.get()); }
  State* operator->() const { return get(); }
  bool operator==(const Handle&) const = default;

 private:
  Ref<HandleState> state_;
};

}  // namespace reel::internal
