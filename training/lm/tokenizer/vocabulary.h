#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "reel/training/lm/tokenizer/tokenizer.h"

namespace reel::internal {

using lm::Token;

enum class TokenKind : std::uint8_t {
  kOrdinary,  // Merges make it.
  kSpecial,   // It is no text, and only stands for its spelling when that is asked for.
  kAdded,     // It is found whole in the text, before anything is merged.
  kByte,      // SentencePiece's "<0x41>", for a character that has no token.
  kUnused,
};

// Where a space is put before a text, so that its first word is like the others. Special and added
// tokens cut a text into parts.
enum class SpacePrefix : std::uint8_t { kNone, kEachPart, kEachPartIfLacking, kFirstPartIfLacking };

// A tokenizer as a file describes it.
struct Vocabulary {
  // If so, ordinary tokens spell bytes in GPT-2's alphabet. Otherwise they are text, with U+2581
  // for a space, and merging starts from characters.
  bool is_byte_level = false;
  std::vector<std::string> spellings;
  std::vector<TokenKind> kinds;

  // Either two neighbours merge whenever they spell a token, those with the highest score first, or
  // else the pairs that merge are listed in order.
  std::vector<float> scores;
  std::vector<std::pair<std::string, std::string>> merges;
  bool keeps_whole_words = false;  // Whether a word that is a token is taken with no merging.

  bool composes_characters = false;  // Whether the text is first put into Unicode's form NFC.
  SpacePrefix prefix = SpacePrefix::kNone;
  std::vector<std::string_view> patterns;  // Each in turn cuts the text into words.

  // These are checked against the number of tokens.
  std::vector<std::int64_t> before_text;
  std::vector<std::int64_t> after_text;
  std::vector<std::int64_t> stops;  // The first is the end of a text.
  std::optional<std::int64_t> unknown;
};

// The only patterns that Reel splits by. Each takes linear time, as one from a file might not.
inline constexpr std::string_view kGpt2Words =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";
inline constexpr std::string_view kLlama3Words =
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}|)"
    R"( ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
inline constexpr std::string_view kQwen2Words =
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}|)"
    R"( ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
inline constexpr std::string_view kWordsFromSpaces = " [^ ]*";
inline constexpr std::string_view kEachDigit = R"(\p{N})";

// What SentencePiece writes for a space.
inline constexpr std::string_view kSpaceMark = "\u2581";

}  // namespace reel::internal
