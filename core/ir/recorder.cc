#include "reel/core/ir/recorder.h"

namespace reel::internal {

void fail_escaped(std::string_view user) {
  fail(ErrorKind::kTrace, user,
       ": a tensor from inside a compiled function, a loop or a branch was used ",
       "outside it; return it, or assign it to a Variable");
}

}  // namespace reel::internal
