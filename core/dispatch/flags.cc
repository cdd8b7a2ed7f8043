#include <algorithm>
#include <utility>

#include "reel/core/dispatch/context.h"
#include "reel/core/tensor/flag.h"

namespace reel::internal {
EvalMode::EvalMode()
    : outer_(std::exchange(context.eval_mode, this)), recorder_(context.recorder) {}
EvalMode::~EvalMode() { context.eval_mode = outer_; }

Flag::Flag(bool value) : state_(make_ref<State>(value)) {}

// An EvalMode that began inside a trace begins alike at every call, so its flags need no guard.
Recorder* Flag::watcher() {
  Recorder* recorder = context.recorder;
  return context.eval_mode != nullptr && context.eval_mode->recorder_ == recorder ? nullptr
                                                                                  : recorder;
}

bool Flag::get() const {
  Recorder* recorder = watcher();
  return recorder != nullptr ? recorder->read(*this) : current();
}

void Flag::set(bool value) const {
  Recorder* recorder = watcher();
  if (recorder != nullptr) recorder->assign(*this, value);
  if (recorder == nullptr || !recorder->is_tracing()) store(value);
}

bool Flag::current() const {
  return context.eval_mode != nullptr ? std::ranges::count(context.eval_mode->raised_, *this) > 0
                                      : state_->value.load();
}

void Flag::store(bool value) const {
  if (context.eval_mode == nullptr) {
    state_->value = value;
    return;
  }
  std::erase(context.eval_mode->raised_, *this);
  if (value) context.eval_mode->raised_.push_back(*this);
}

}  // namespace reel::internal
