#pragma once

#include <string>
#include <string_view>

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>

namespace reel::cli {

// `text` with its control characters spelt out, so that a name from a file cannot drive a terminal.
inline std::string printable(std::string_view text) {
  std::string shown;
  for (const char c : text)
    shown += absl::ascii_iscntrl(c) ? absl::CHexEscape({&c, 1}) : std::string(1, c);
  return shown;
}

}  // namespace reel::cli
