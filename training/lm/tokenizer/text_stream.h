#pragma once

#include <string>
#include <string_view>

namespace reel::lm {

// Turns the bytes of one token after another into text that can be shown at once. It holds back
// the start of a character until the rest has come, and gives U+FFFD for a byte that is not UTF-8.
class TextStream {
 public:
  // The whole characters that these bytes complete.
  std::string add(std::string_view bytes);
  // What is left at the end.
  std::string finish();

 private:
  std::string pending_;
};

}  // namespace reel::lm
