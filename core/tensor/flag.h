#pragma once

#include <atomic>
#include <vector>

#include "reel/core/base/handle.h"

namespace reel::internal {

class Recorder;

// A module's switch between training and evaluation, on which code may branch. A compiled function
// notes the flags that it read, and traces again when one has changed.
class Flag {
 public:
  explicit Flag(bool value);

  bool get() const;
  void set(bool value) const;

  // `get` and `set` without the recorder's knowledge.
  bool current() const;
  void store(bool value) const;

  bool operator==(const Flag&) const = default;

 private:
  struct State final : HandleState {
    explicit State(bool initial) : value(initial) {}
    Ref<HandleState> duplicate() override { return make_ref<State>(value); }

    std::atomic<bool> value;
  };

  // The recorder that has to know of this thread's uses of flags, or null.
  static Recorder* watcher();

  Handle<State> state_;
};

// While one of these lives, its thread has flags of its own, which all start false. So every module
// is in eval mode there, and no other thread sees a change.
class EvalMode {
 public:
  EvalMode();
  ~EvalMode();
  EvalMode(const EvalMode&) = delete;
  EvalMode& operator=(const EvalMode&) = delete;

 private:
  friend class Flag;

  const EvalMode* outer_;
  const Recorder* recorder_;          // The one that was active when the mode began.
  mutable std::vector<Flag> raised_;  // The flags that the thread has set to true since.
};

}  // namespace reel::internal
