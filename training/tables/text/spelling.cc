#include "reel/training/tables/text/spelling.h"

#include <algorithm>
#include <bit>
#include <map>

#include <absl/strings/ascii.h>

#include "reel/core/base/fail.h"
#include "reel/core/base/map_each.h"
#include "reel/training/tables/text/cells.h"

namespace reel::internal {
namespace {

// Stands for a letter that is built from parts, or is a half-width kana. Without Unicode's tables,
// it is taken to be like any letter outside ASCII.
constexpr char32_t kAnyLetter = 0xFFFF;
// Texts that have one are compared pair by pair, and so only this many are.
constexpr std::size_t kMostCompared = 1000;

// Combining accents, the vowels and final consonants of Hangul, and the voicing marks of kana.
bool joins_last_letter(char32_t c) {
  return (c >= 0x300 && c <= 0x36F) || (c >= 0x1160 && c <= 0x11FF) || c == 0x3099 || c == 0x309A ||
         c == 0xFF9E || c == 0xFF9F;
}

char32_t plain_form(char32_t c) {
  if (c >= 0xFF01 && c <= 0xFF5E) c -= 0xFEE0;  // Full-width ASCII.
  if (c == 0xA0 || c == 0x3000) return ' ';
  if (c == 0x2019) return '\'';
  if (c == 0x2013) return '-';
  if (c == 0x3002) return '.';
  if (c >= 0xFF66 && c <= 0xFF9D) return kAnyLetter;
  return c < 0x80 ? absl::ascii_tolower(c) : c;
}

std::u32string letters_of(std::string_view text) {
  std::u32string points;
  for (const unsigned char byte : text) {
    const int ones = std::countl_one(byte);
    if (ones != 1 || points.empty()) points += U'\0';
    points.back() = points.back() << 6 | (byte & (0x7F >> ones));
  }
  std::u32string letters;
  for (const char32_t c : points) {
    if (joins_last_letter(c) && !letters.empty()) {
      letters.back() = kAnyLetter;
    } else {
      letters += plain_form(c);
    }
  }
  if (letters.ends_with(U'.')) letters.pop_back();
  return letters;
}

bool is_loose(const std::u32string& letters) {
  return letters.find(kAnyLetter) != std::u32string::npos;
}

// Two letters that are both built from parts are in one form, so a difference between them is real.
bool look_alike(const std::u32string& a, const std::u32string& b) {
  if (is_loose(a) && is_loose(b)) return false;
  return std::ranges::equal(a, b, [](char32_t x, char32_t y) {
    return x == y || (std::max(x, y) == kAnyLetter && std::min(x, y) >= 0x80);
  });
}

}  // namespace

std::optional<std::pair<std::string, std::string>> find_look_alikes(
    const std::vector<std::string>& texts) {
  const std::vector<std::u32string> letters = map_each(texts, letters_of);
  std::map<std::u32string_view, std::size_t> seen;
  std::size_t compared = 0;
  for (std::size_t i = 0; i < texts.size(); ++i) {
    if (!is_loose(letters[i])) {
      const auto [first, is_new] = seen.emplace(letters[i], i);
      if (!is_new) return std::pair(texts[first->second], texts[i]);
    } else if (++compared <= kMostCompared) {
      for (std::size_t j = 0; j < texts.size(); ++j) {
        if (look_alike(letters[i], letters[j])) return std::pair(texts[j], texts[i]);
      }
    }
  }
  return std::nullopt;
}

std::string spelling_hint(std::string_view text, const std::vector<std::string>& known) {
  const std::u32string letters = letters_of(text);
  for (const std::string& twin : known) {
    if (look_alike(letters, letters_of(twin)))
      return to_text("; ", in_quotes(text), " differs from ", in_quotes(twin), ' ',
                     kOnlyInSpelling);
  }
  return "";
}

}  // namespace reel::internal
