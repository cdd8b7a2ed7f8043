#include "reel/training/lm/tokenizer/tokenizer.h"

#include <algorithm>
#include <cmath>
#include <map>

#include <absl/strings/str_replace.h>

#include "reel/core/base/files/file.h"
#include "reel/training/lm/tokenizer/merger.h"
#include "reel/training/lm/tokenizer/unicode.h"
#include "reel/training/lm/tokenizer/word_splitter.h"

namespace reel {
namespace internal {
namespace {

// This bounds the work for each byte of a text.
constexpr std::size_t kLongestToken = 1024;

Vocabulary checked(Vocabulary vocabulary) {
  const std::int64_t size = std::ssize(vocabulary.spellings);
  if (size == 0) refuse("the vocabulary is empty");
  if (std::ssize(vocabulary.kinds) != size)
    refuse("it has ", size, " tokens, and ", vocabulary.kinds.size(), " token types");
  if (!vocabulary.scores.empty() && std::ssize(vocabulary.scores) != size)
    refuse("it has ", size, " tokens, and ", vocabulary.scores.size(), " scores");
  if (std::ranges::any_of(vocabulary.scores, [](float score) { return std::isnan(score); }))
    refuse("a token's score is NaN");
  for (const std::string& spelling : vocabulary.spellings) {
    if (spelling.size() > kLongestToken)
      refuse("a token has ", spelling.size(), " bytes, and may have ", kLongestToken);
  }
  const auto check = [&](std::int64_t token) {
    if (token < 0 || token >= size)
      refuse("it names the special token ", token, ", but has only ", size, " tokens");
  };
  for (const auto* list : {&vocabulary.before_text, &vocabulary.after_text, &vocabulary.stops})
    std::ranges::for_each(*list, check);
  if (vocabulary.unknown) check(*vocabulary.unknown);
  return vocabulary;
}

// Finds the tokens that are taken whole from a text.
class WholeTokens {
 public:
  WholeTokens(const Vocabulary& vocabulary, bool with_special) {
    for (Token token = 0; token < std::ssize(vocabulary.kinds); ++token) {
      const TokenKind kind = vocabulary.kinds[token];
      const std::string& spelling = vocabulary.spellings[token];
      if (spelling.empty() ||
          (kind != TokenKind::kAdded && (kind != TokenKind::kSpecial || !with_special)))
        continue;
      tokens_.emplace(spelling, token);
      first_bytes_.set(static_cast<unsigned char>(spelling[0]));
    }
  }

  // The longest that the text starts with, or null.
  const std::pair<const std::string, Token>* at_start(std::string_view text) const {
    if (!first_bytes_[static_cast<unsigned char>(text[0])]) return nullptr;
    // Any such token also starts the last one that is not after the text in alphabetical order.
    while (!text.empty()) {
      const auto after = tokens_.upper_bound(text);
      if (after == tokens_.begin()) break;
      const auto& nearest = *std::prev(after);
      if (text.starts_with(nearest.first)) return &nearest;
      text = {text.begin(), std::ranges::mismatch(text, nearest.first).in1};
    }
    return nullptr;
  }

 private:
  std::map<std::string, Token, std::less<>> tokens_;
  std::bitset<256> first_bytes_;
};

}  // namespace

class TokenizerState {
 public:
  explicit TokenizerState(Vocabulary given) : vocabulary(checked(std::move(given))) {
    vocabulary.merges = {};
  }

  // Encodes text that has no special or added token.
  void encode_part(std::string_view part, bool is_first, bool continues,
                   std::vector<Token>& tokens) const {
    if (part.empty()) return;
    std::string text = vocabulary.composes_characters ? composed(part) : std::string(part);
    if (!vocabulary.is_byte_level) absl::StrReplaceAll({{kSpaceMark, " "}}, &text);
    const SpacePrefix prefix = is_first && continues ? SpacePrefix::kNone : vocabulary.prefix;
    const bool if_lacking = prefix == SpacePrefix::kEachPartIfLacking ||
                            (prefix == SpacePrefix::kFirstPartIfLacking && is_first);
    if (prefix == SpacePrefix::kEachPart || (if_lacking && text[0] != ' ')) text.insert(0, " ");
    splitter.split(text, [&](std::string_view word) { merger.encode(word, tokens); });
  }

  Vocabulary vocabulary;
  Merger merger{vocabulary};
  WordSplitter splitter{vocabulary.patterns};
  WholeTokens added{vocabulary, /*with_special=*/false};
  WholeTokens added_and_special{vocabulary, /*with_special=*/true};
};

}  // namespace internal

namespace lm {

using internal::TokenKind;

Tokenizer::Tokenizer(internal::Vocabulary vocabulary)
    : state_(std::make_shared<internal::TokenizerState>(std::move(vocabulary))) {}

std::vector<Token> Tokenizer::encode(std::string_view text, const EncodeOptions& options) const {
  std::vector<Token> tokens;
  if (options.add_special && !options.continues) tokens = start_tokens();
  const auto& whole = options.parse_special ? state_->added_and_special : state_->added;
  std::size_t start = 0;
  for (std::size_t end = 0; end < text.size();) {
    if (const auto* found = whole.at_start(text.substr(end))) {
      state_->encode_part(text.substr(start, end - start), start == 0, options.continues, tokens);
      tokens.push_back(found->second);
      start = end += found->first.size();
    } else {
      ++end;
    }
  }
  state_->encode_part(text.substr(start), start == 0, options.continues, tokens);
  const std::vector<std::int64_t>& after = state_->vocabulary.after_text;
  if (options.add_special) tokens.insert(tokens.end(), after.begin(), after.end());
  return tokens;
}

std::string Tokenizer::decode(std::span<const Token> tokens, const DecodeOptions& options) const {
  std::string text;
  bool drops_space =
      !options.continues && state_->vocabulary.prefix != internal::SpacePrefix::kNone;
  for (const Token token : tokens) {
    if (token < 0 || token >= size())
      internal::fail(ErrorKind::kIndex, "decode: ", token, " is not one of ", size(), " tokens");
    std::string_view bytes = state_->merger.bytes_of(token);
    const bool is_special = state_->vocabulary.kinds[token] == TokenKind::kSpecial;
    if (!is_special && std::exchange(drops_space, false) && bytes.starts_with(' '))
      bytes.remove_prefix(1);
    if (!is_special || options.show_special) text += bytes;
  }
  return text;
}

std::int64_t Tokenizer::size() const { return std::ssize(state_->vocabulary.kinds); }

std::vector<Token> Tokenizer::start_tokens() const {
  return {state_->vocabulary.before_text.begin(), state_->vocabulary.before_text.end()};
}

std::vector<Token> Tokenizer::encode_prompt(std::string_view text, bool parse_special) const {
  std::vector<Token> tokens = encode(text, {.add_special = false, .parse_special = parse_special});
  const std::vector<Token> start = start_tokens();
  if (std::ranges::mismatch(start, tokens).in1 != start.end())
    tokens.insert(tokens.begin(), start.begin(), start.end());
  return tokens;
}

std::optional<Token> Tokenizer::end_token() const {
  const std::vector<std::int64_t>& stops = state_->vocabulary.stops;
  return stops.empty() ? std::nullopt : std::optional(static_cast<Token>(stops[0]));
}

bool Tokenizer::is_stop(Token token) const {
  return std::ranges::count(state_->vocabulary.stops, token) > 0;
}

}  // namespace lm
}  // namespace reel
