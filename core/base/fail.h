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

// Throws an Error whose message is the parts, joined.
template <typename... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(ErrorKind kind, const Parts&... parts) {
  throw Error(kind, to_text(parts...));
}

}  // namespace reel::internal
