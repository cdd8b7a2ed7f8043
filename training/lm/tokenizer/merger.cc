#include "reel/training/lm/tokenizer/merger.h"

#include <queue>
#include <tuple>

#include <absl/strings/escaping.h>
#include <absl/strings/match.h>
#include <absl/strings/str_replace.h>

#include "reel/core/base/files/file.h"
#include "reel/core/base/files/json.h"
#include "reel/training/lm/tokenizer/unicode.h"

namespace reel::internal {
namespace {

// GPT-2 spells a printable byte of Latin-1 as itself, and the others, in order, from U+0100 on.
std::optional<std::string> from_byte_alphabet(std::string_view spelling) {
  static constexpr auto kBytes = [] {
    std::array<int, 324> bytes{};
    bytes.fill(-1);
    for (int byte = 0, next = 256; byte < 256; ++byte) {
      const bool is_printable = (byte > ' ' && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
      bytes[is_printable ? byte : next++] = byte;
    }
    return bytes;
  }();
  std::string bytes;
  while (!spelling.empty()) {
    const auto [code, length] = first_character(spelling);
    if (code < 0 || code >= std::ssize(kBytes) || kBytes[code] < 0) return std::nullopt;
    bytes += static_cast<char>(kBytes[code]);
    spelling.remove_prefix(length);
  }
  return bytes;
}

// Nothing, if no text can lead to the token.
std::optional<std::string> ordinary_bytes(const std::string& spelling, bool is_byte_level) {
  if (is_byte_level) return from_byte_alphabet(spelling);
  if (absl::StrContains(spelling, ' ')) return std::nullopt;
  return absl::StrReplaceAll(spelling, {{kSpaceMark, " "}});
}

std::string byte_named(std::string_view spelling) {
  std::string byte;
  if (spelling.size() != 6 || !spelling.starts_with("<0x") || !spelling.ends_with('>') ||
      !absl::HexStringToBytes(spelling.substr(3, 2), &byte))
    refuse("the byte token ", excerpt(std::string(spelling)), " is not of the form <0x41>");
  return byte;
}

std::size_t pair_at(std::string_view bytes, std::size_t second) {
  return static_cast<unsigned char>(bytes[second - 1]) << 8 |
         static_cast<unsigned char>(bytes[second]);
}

}  // namespace

// A part of a word. One that has merged into the one before it has no bytes.
struct Merger::Symbol {
  std::string_view bytes;
  Token token;
  std::size_t previous;
  std::size_t next;
};

Merger::Merger(const Vocabulary& vocabulary)
    : is_byte_level_(vocabulary.is_byte_level),
      keeps_whole_words_(vocabulary.keeps_whole_words),
      scores_(vocabulary.scores),
      unknown_(vocabulary.unknown),
      bytes_(vocabulary.spellings) {
  for (Token token = 0; token < std::ssize(bytes_); ++token) {
    std::string& bytes = bytes_[token];
    if (vocabulary.kinds[token] == TokenKind::kByte) {
      bytes = byte_named(bytes);
      byte_tokens_[static_cast<unsigned char>(bytes[0])] = token;
    }
    if (vocabulary.kinds[token] == TokenKind::kUnused) bytes.clear();
    if (vocabulary.kinds[token] != TokenKind::kOrdinary) continue;
    if (std::optional<std::string> plain = ordinary_bytes(bytes, is_byte_level_)) {
      bytes = *std::move(plain);
      ordinary_[bytes] = token;
      for (std::size_t i = 1; i < bytes.size(); ++i) neighbours_.set(pair_at(bytes, i));
    }
  }
  list_merges(vocabulary);
}

void Merger::list_merges(const Vocabulary& vocabulary) {
  if (vocabulary.merges.empty()) return;
  absl::flat_hash_map<std::string_view, Token> spelt;
  for (Token token = 0; token < std::ssize(bytes_); ++token)
    spelt[vocabulary.spellings[token]] = token;
  const auto token_of = [&](const std::string& spelling) {
    const auto found = spelt.find(spelling);
    if (found == spelt.end()) refuse("a merge needs ", excerpt(spelling), ", which is no token");
    return found->second;
  };
  float priority = 0;
  for (const auto& [left, right] : vocabulary.merges) {
    const std::pair pair{token_of(left), token_of(right)};
    const Token result = token_of(left + right);
    if (find(bytes_[result]) == result) merges_.try_emplace(pair, Merge{--priority, result});
  }
}

Token Merger::find(std::string_view bytes) const {
  const auto found = ordinary_.find(bytes);
  return found != ordinary_.end() ? found->second : kNoToken;
}

std::optional<Merger::Merge> Merger::merge_of(const Symbol& left, const Symbol& right) const {
  if (scores_.empty()) {
    const auto found = merges_.find({left.token, right.token});
    return found != merges_.end() ? std::optional(found->second) : std::nullopt;
  }
  const Token both = find({left.bytes.begin(), right.bytes.end()});
  return both != kNoToken ? std::optional(Merge{scores_[both], both}) : std::nullopt;
}

// Merges the best pair until there is none. Of two equal ones the first in the text is better.
void Merger::merge(std::vector<Symbol>& symbols) const {
  struct Candidate {
    Merge merge;
    std::size_t left;
    std::size_t bytes;  // Of both. It is out of date if that has changed.

    bool operator<(const Candidate& other) const {
      return std::tie(merge.priority, other.left) < std::tie(other.merge.priority, left);
    }
  };
  std::priority_queue<Candidate> queue;
  const auto has_pair = [&](std::size_t left) {
    return left < symbols.size() && !symbols[left].bytes.empty() &&
           symbols[left].next < symbols.size();
  };
  const auto pair_bytes = [&](std::size_t left) {
    return symbols[left].bytes.size() + symbols[symbols[left].next].bytes.size();
  };
  const auto consider = [&](std::size_t left) {
    if (!has_pair(left)) return;
    if (const std::optional<Merge> found = merge_of(symbols[left], symbols[symbols[left].next]))
      queue.push({*found, left, pair_bytes(left)});
  };
  for (std::size_t i = 0; i < symbols.size(); ++i) consider(i);
  while (!queue.empty()) {
    const Candidate best = queue.top();
    queue.pop();
    if (!has_pair(best.left) || pair_bytes(best.left) != best.bytes) continue;
    Symbol& left = symbols[best.left];
    Symbol& right = symbols[left.next];
    left = {{left.bytes.begin(), right.bytes.end()}, best.merge.result, left.previous, right.next};
    right.bytes = {};
    if (left.next < symbols.size()) symbols[left.next].previous = best.left;
    consider(left.previous);
    consider(best.left);
  }
}

void Merger::emit(const Symbol& symbol, std::vector<Token>& tokens) const {
  if (symbol.token != kNoToken) return tokens.push_back(symbol.token);
  for (const unsigned char byte : symbol.bytes) {
    const std::optional<Token> token = byte_tokens_[byte] ? byte_tokens_[byte] : unknown_;
    if (token) tokens.push_back(*token);
  }
}

void Merger::encode(std::string_view word, std::vector<Token>& tokens) const {
  if (const Token whole = keeps_whole_words_ ? find(word) : kNoToken; whole != kNoToken)
    return tokens.push_back(whole);
  std::vector<Symbol> symbols;
  for (std::size_t end = 0; end < word.size();) {
    const std::string_view bytes =
        word.substr(end, is_byte_level_ ? 1 : first_character(word.substr(end)).bytes);
    symbols.push_back({bytes, find(bytes), symbols.size() - 1, symbols.size() + 1});
    end += bytes.size();
    // Nothing merges across two bytes that no token has, so a long word is done in short pieces.
    if (end < word.size() && neighbours_[pair_at(word, end)]) continue;
    merge(symbols);
    for (std::size_t i = 0; i < symbols.size(); i = symbols[i].next) emit(symbols[i], tokens);
    symbols.clear();
  }
}

}  // namespace reel::internal
