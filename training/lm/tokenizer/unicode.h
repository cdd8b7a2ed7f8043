#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include <absl/functional/function_ref.h>

// What tokenizers need of Unicode, for text that may hold any bytes.
namespace reel::internal {

struct Character {
  std::int32_t code;  // Negative for a byte that starts no character of UTF-8.
  std::size_t bytes;
};

// The first character of a text that is not empty.
Character first_character(std::string_view text);

// Cuts a text into stretches of UTF-8, and the single bytes between them.
void for_each_stretch(std::string_view text,
                      absl::FunctionRef<void(std::string_view stretch, bool is_utf8)> visit);

// The text in Unicode's form NFC. Bytes that are not UTF-8 stay as they are.
std::string composed(std::string_view text);

}  // namespace reel::internal
