#include "reel/core/flag.h"

#include "reel/core/recorder.h"

namespace reel::internal {

Flag::Flag(bool value) : state_(make_ref<State>(value)) {}

bool Flag::get() const {
  Recorder* recorder = active_recorder();
  return recorder != nullptr ? recorder->read(*this) : stored().load();
}

void Flag::set(bool value) const {
  if (Recorder* recorder = active_recorder()) recorder->assign(*this, value);
  if (!is_tracing()) stored() = value;
}

}  // namespace reel::internal
