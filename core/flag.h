#pragma once

#include <atomic>

#include "reel/core/handle.h"

namespace reel::internal {

// A shared switch, such as train or eval, that code may branch on. A compiled function notes the
// flags that it read, and traces again when one has changed.
class Flag {
 public:
  explicit Flag(bool value);

  bool get() const;
  void set(bool value) const;

  // The same without the recorder's knowledge.
  std::atomic<bool>& stored() const { return state_->value; }

  bool operator==(const Flag&) const = default;

 private:
  struct State final : HandleState {
    explicit State(bool initial) : value(initial) {}
    Ref<HandleState> duplicate() override { return make_ref<State>(value); }

    std::atomic<bool> value;
  };

  Handle<State> state_;
};

}  // namespace reel::internal
