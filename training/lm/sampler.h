#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "reel/core/tensor/generator.h"
#include "reel/training/lm/tokenizer/tokenizer.h"

namespace reel::lm {

// How the next token is chosen. The fields take effect in this order.
struct SamplingOptions {
  // If given, only the tokens for which it holds may be chosen. It gets all the tokens so far.
  std::function<bool(std::span<const Token> so_far, Token candidate)> allow = {};
  // Divides the positive logits, and multiplies the negative ones, of the tokens that are among the
  // latest `repetition_window`.
  double repetition_penalty = 1;
  std::int64_t repetition_window = 64;
  // Divides the logits. At 0 the likeliest token is taken, and what follows here has no effect.
  double temperature = 0;
  std::int64_t top_k = 0;  // If above 0, only so many of the likeliest tokens stay.
  double top_p = 1;        // Only the fewest stay whose probabilities add up to this.
  double min_p = 0;  // Only those stay that have this share of the likeliest one's probability.
  std::uint64_t seed = 0;
};

// Chooses tokens from logits. The same seed and logits give the same tokens.
class Sampler {
 public:
  explicit Sampler(SamplingOptions options = {});

  // Throws kInvalidArgument if no token is allowed, and kNan if a logit is NaN or +inf.
  Token operator()(std::vector<float> logits, std::span<const Token> so_far = {}) const;

 private:
  SamplingOptions options_;
  Generator generator_;
};

}  // namespace reel::lm
