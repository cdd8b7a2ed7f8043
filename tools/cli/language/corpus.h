#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "reel/lm.h"
#include "reel/tools/cli/common/flags.h"

namespace reel::cli {

// Some tokens, of which the loss covers those from `first_scored` on. That is never the first.
struct Passage {
  std::vector<lm::Token> tokens;
  std::int64_t first_scored = 1;

  auto operator<=>(const Passage&) const = default;
};

// Passages as examples: the input is all the tokens but the last, and each label is the next token.
class Corpus : public data::Dataset {
 public:
  // A batch is padded to one of a few lengths, up to `context`, so that few plans serve them all.
  Corpus(std::vector<Passage> passages, std::int64_t context)
      : passages_(std::move(passages)), context_(context) {}

  std::int64_t size() const override { return std::ssize(passages_); }
  data::Example get(std::int64_t index) const override;
  data::Batch get_batch(std::span<const std::int64_t> indices) const override;

  std::int64_t scored_tokens() const;
  std::string fingerprint() const;

 private:
  std::vector<Passage> passages_;
  std::int64_t context_;
};

struct Corpora {
  std::shared_ptr<Corpus> train;
  std::shared_ptr<Corpus> test;
};

// Reads `--data`, and `--test` or else holds some of that out. `context` is the model's.
Corpora load_corpora(const TextFlags& flags, const lm::Tokenizer& tokenizer, std::int64_t context,
                     std::uint64_t seed);

}  // namespace reel::cli
