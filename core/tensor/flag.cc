#include "reel/core/tensor/flag.h"

#include <algorithm>
#include <utility>

#include "reel/core/ir/recorder.h"

namespace reel::internal {
namespace {

constinit thread_local const EvalMode* eval_mode = nullptr;

}  // namespace

EvalMode::EvalMode() : outer_(std::exchange(eval_mode, this)), recorder_(active_recorder()) {}
EvalMode::~EvalMode() { eval_mode = outer_; }

Flag::Flag(bool value) : state_(make_ref<State>(value)) {}

// An EvalMode that began inside a trace begins alike at every call, so its flags need no guard.
Recorder* Flag::watcher() {
  Recorder* recorder = active_recorder();
  return eval_mode != nullptr && eval_mode->recorder_ == recorder ? nullptr : recorder;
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
  return eval_mode != nullptr ? std::ranges::count(eval_mode->raised_, *this) > 0
                              : state_->value.load();
}

void Flag::store(bool value) const {
  if (eval_mode == nullptr) {
    state_->value = value;
    return;
  }
  std::erase(eval_mode->raised_, *this);
  if (value) eval_mode->raised_.push_back(*this);
}

}  // namespace reel::internal
