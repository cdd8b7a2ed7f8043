#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "reel/graph/trace/compile.h"
#include "reel/training/lm/model.h"
#include "reel/training/lm/tokenizer/tokenizer.h"

namespace reel::lm {

// For Session.
struct SessionOptions {
  // How many tokens the cache starts with room for. It doubles when it is full, up to the context.
  std::int64_t room = 512;
  // The most tokens that it takes, in place of the model's context. Rotary positions allow more
  // than a model was trained on, though its text gets worse.
  std::optional<std::int64_t> context = {};
};

// One sequence that a model reads, with its cache and its compiled steps. One thread at a time may
// use it, and many may share a model.
class Session {
 public:
  explicit Session(const Model& model, const SessionOptions& options = {});
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  Session(Session&&) = default;
  Session& operator=(Session&&) = default;
  ~Session() = default;

  // Reads more tokens, and gives the logits of the next. Throws kInvalidArgument, and reads none,
  // if they would pass the context or one of them is not in its vocabulary.
  std::vector<float> feed(std::span<const Token> tokens);

  // All that it has read.
  const std::vector<Token>& tokens() const { return tokens_; }
  // Forgets all but the first `length` of them.
  void truncate(std::int64_t length);

  std::int64_t context() const { return context_; }

 private:
  void use(KeyValueCache cache);

  Model model_;
  std::int64_t context_;
  KeyValueCache cache_;
  Compiled<Tensor(Tensor)> step_;
  std::vector<Token> tokens_;
};

}  // namespace reel::lm
