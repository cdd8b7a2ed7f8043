#include "reel/core/base/fail.h"

namespace reel::internal {

constinit thread_local const std::string* running_layer = nullptr;

std::string in_layer(const std::string* layer) {
  return layer == nullptr || layer->empty() ? "" : " (in layer \"" + *layer + "\")";
}

void throw_error(ErrorKind kind, const std::string& message) {
  throw Error(kind, message + in_layer(running_layer));
}

}  // namespace reel::internal
