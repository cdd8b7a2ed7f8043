#include "reel/core/dispatch/context.h"

#include "reel/core/dispatch/no_grad.h"

namespace reel {
namespace internal {

constinit thread_local Context context;

void forbid_while_tracing(std::string_view action) {
  if (is_tracing()) {
    fail(ErrorKind::kTrace, "cannot ", action,
         " inside a compiled function, a loop or a branch, whose ",
         "body may run any number of times; do it before the call");
  }
}

}  // namespace internal

NoGrad::NoGrad()
    : kept_history_(std::exchange(internal::context.keeps_history, false)),
      recorded_no_grad_(std::exchange(internal::context.records_no_grad,
                                      internal::context.recorder != nullptr)) {}

NoGrad::~NoGrad() {
  internal::context.keeps_history = kept_history_;
  internal::context.records_no_grad = recorded_no_grad_;
}

}  // namespace reel
