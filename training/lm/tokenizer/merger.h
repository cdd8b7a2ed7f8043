#pragma once

#include <array>
#include <bitset>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "reel/training/lm/tokenizer/vocabulary.h"

namespace reel::internal {

// Byte-pair encoding itself: it turns one word into tokens.
class Merger {
 public:
  explicit Merger(const Vocabulary& vocabulary);
  Merger(const Merger&) = delete;
  Merger& operator=(const Merger&) = delete;

  // What a token stands for. That of a special one is its spelling.
  const std::string& bytes_of(Token token) const { return bytes_[token]; }

  void encode(std::string_view word, std::vector<Token>& tokens) const;

 private:
  static constexpr Token kNoToken = -1;

  struct Symbol;
  struct Merge {
    float priority;  // The highest goes first.
    Token result;
  };

  void list_merges(const Vocabulary& vocabulary);
  Token find(std::string_view bytes) const;
  std::optional<Merge> merge_of(const Symbol& left, const Symbol& right) const;
  void merge(std::vector<Symbol>& symbols) const;
  void emit(const Symbol& symbol, std::vector<Token>& tokens) const;

  bool is_byte_level_;
  bool keeps_whole_words_;
  std::vector<float> scores_;
  std::optional<Token> unknown_;
  std::vector<std::string> bytes_;
  absl::flat_hash_map<std::string_view, Token> ordinary_;  // It views `bytes_`.
  absl::flat_hash_map<std::pair<Token, Token>, Merge> merges_;
  std::array<std::optional<Token>, 256> byte_tokens_;
  std::bitset<1 << 16> neighbours_;  // The pairs of bytes that any ordinary token has.
};

}  // namespace reel::internal
