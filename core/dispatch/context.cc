#include "reel/core/dispatch/context.h"

#include "reel/core/dispatch/no_grad.h"

namespace reel {
namespace internal {

constinit thread_local Context context;

void forbid_while_tracing(std::string_view action) {
  if (is_tracing()) {
    fail(ErrorKind::kTrace, "cannot ", action, " inside a compiled function, whose body may run ",
         "any number of times; do it before the call");
  }
}

}  // namespace internal

NoGrad::NoGrad() : kept_history_(std::exchange(internal::context.keeps_history, false)) {}

NoGrad::~NoGrad() { internal::context.keeps_history = kept_history_; }

}  // namespace reel
