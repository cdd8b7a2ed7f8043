#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace reel {
namespace internal {
struct Vocabulary;
class TokenizerState;
}  // namespace internal

namespace lm {

using Token = std::int32_t;

// For `Tokenizer::encode`.
struct EncodeOptions {
  // Whether to add the tokens that the model expects around a text, such as Llama's "<s>".
  bool add_special = true;
  // Whether text that spells a special token becomes that token. Leave it off for users' text.
  bool parse_special = false;
  // Whether the text follows other tokens. It then gets neither the first token nor the space that
  // SentencePiece puts before a text.
  bool continues = false;
};

// For `Tokenizer::decode`.
struct DecodeOptions {
  bool show_special = false;  // Whether special tokens are spelt out, or give nothing.
  bool continues = false;     // As in EncodeOptions.
};

// Byte-pair encoding, at the level of bytes or as SentencePiece has it. `load_tokenizer` makes one.
// It never changes, so copies are cheap and threads may share it.
class Tokenizer {
 public:
  explicit Tokenizer(internal::Vocabulary vocabulary);

  // The text may be any bytes. One that the vocabulary lacks becomes its unknown token, or is
  // left out if it has none, as it was when the model was trained.
  std::vector<Token> encode(std::string_view text, const EncodeOptions& options = {}) const;

  // The bytes that the tokens stand for, which may end within a character: see TextStream. A
  // number that is no token is a kIndex error.
  std::string decode(std::span<const Token> tokens, const DecodeOptions& options = {}) const;

  // How many tokens there are.
  std::int64_t size() const;

  // What `add_special` puts before a text.
  std::vector<Token> start_tokens() const;
  // The tokens of a text that is to be continued: those, unless it spells them itself, and no end.
  std::vector<Token> encode_prompt(std::string_view text, bool parse_special = false) const;
  // The token that ends a text, if there is one.
  std::optional<Token> end_token() const;
  // Whether generation stops at this token, which ends a text or a turn of a chat.
  bool is_stop(Token token) const;

 private:
  std::shared_ptr<const internal::TokenizerState> state_;
};

}  // namespace lm
}  // namespace reel
