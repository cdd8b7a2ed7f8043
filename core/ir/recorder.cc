#include "reel/core/ir/recorder.h"

namespace reel::internal {

Recorder*& active_recorder() {
  constinit thread_local Recorder* recorder = nullptr;
  return recorder;
}

void forbid_while_tracing(std::string_view action) {
  if (is_tracing()) {
    fail(ErrorKind::kTrace, "cannot ", action, " inside a compiled function, whose body may run ",
         "any number of times; do it before the call");
  }
}

void fail_escaped(std::string_view user) {
  fail(ErrorKind::kTrace, user, ": a tensor from inside a compiled function was used outside it; ",
       "return it, or assign it to a Variable");
}

}  // namespace reel::internal
