#include "reel/training/lm/tokenizer/unicode.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <vector>

namespace reel::internal {
namespace {

int combining_class(std::int32_t code) { return utf8proc_get_property(code)->combining_class; }

// The library's own function for this takes quadratic time to order a long run of accents.
void append_composed(std::string_view text, std::string& result) {
  constexpr auto kOptions = static_cast<utf8proc_option_t>(UTF8PROC_STABLE | UTF8PROC_COMPOSE);
  std::vector<std::int32_t> codes;
  while (!text.empty()) {
    const Character next = first_character(text);
    std::array<std::int32_t, 8> parts;
    const auto count =
        utf8proc_decompose_char(next.code, parts.data(), parts.size(), kOptions, nullptr);
    codes.insert(codes.end(), parts.begin(), parts.begin() + count);
    text.remove_prefix(next.bytes);
  }
  for (auto first = codes.begin(); first != codes.end();) {
    const auto end = std::ranges::find(first, codes.end(), 0, combining_class);
    std::ranges::stable_sort(first, end, {}, combining_class);
    first = end == codes.end() ? end : end + 1;
  }
  // The text is written over the codes, with a zero byte after it.
  codes.push_back(0);
  const auto bytes = utf8proc_reencode(codes.data(), std::ssize(codes) - 1, kOptions);
  result.append(reinterpret_cast<const char*>(codes.data()), bytes);
}

}  // namespace

Character first_character(std::string_view text) {
  std::int32_t code = 0;
  const auto bytes =
      utf8proc_iterate(reinterpret_cast<const std::uint8_t*>(text.data()), std::ssize(text), &code);
  return bytes > 0 ? Character{code, static_cast<std::size_t>(bytes)} : Character{-1, 1};
}

void for_each_stretch(std::string_view text,
                      absl::FunctionRef<void(std::string_view, bool)> visit) {
  std::size_t start = 0;
  for (std::size_t end = 0; end < text.size();) {
    const Character next = first_character(text.substr(end));
    if (next.code < 0) {
      if (start < end) visit(text.substr(start, end - start), true);
      visit(text.substr(end, 1), false);
      start = end + 1;
    }
    end += next.bytes;
  }
  if (start < text.size()) visit(text.substr(start), true);
}

std::string composed(std::string_view text) {
  std::string result;
  for_each_stretch(text, [&](std::string_view stretch, bool is_utf8) {
    is_utf8 ? append_composed(stretch, result) : void(result += stretch);
  });
  return result;
}

}  // namespace reel::internal
