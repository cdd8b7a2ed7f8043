#pragma once

#include <sstream>
#include <string>

#include "reel/core/base/error.h"

namespace reel::internal {

// Joins anything that can be streamed.
template <typename... Parts>
std::string to_text(const Parts&... parts) {
  std::ostringstream text;
  (text << ... << parts);
  return std::move(text).str();
}

// The path of the layer whose forward pass the thread is in, or null.
extern constinit thread_local const std::string* running_layer;

// What a message ends with for such a path. It is empty for none, and for the whole model.
std::string in_layer(const std::string* layer);

[[noreturn]] void throw_error(ErrorKind kind, const std::string& message);

// Throws an Error whose message is the parts, joined, and then the layer that is running.
template <typename... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(ErrorKind kind, const Parts&... parts) {
  throw_error(kind, to_text(parts...));
}

}  // namespace reel::internal
