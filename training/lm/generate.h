#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "reel/training/lm/sampler.h"
#include "reel/training/lm/session.h"

namespace reel::lm {

// For `generate`.
struct GenerateOptions {
  // Unless given, it is 256, and generation stops where the context is full. To give a number that
  // is asked for, a model with rotary positions goes past its context, and its text may get worse.
  std::optional<std::int64_t> max_tokens = {};
  SamplingOptions sampling = {};
  // Whether text of the prompt that spells a special token becomes that token, as a chat's does.
  bool parse_special = false;
  // Gets the text as it comes, in whole characters of UTF-8. Return false to stop.
  std::function<bool(std::string_view text)> on_text = {};
};

enum class StopReason : std::uint8_t { kStopToken, kMaxTokens, kContextFull, kCallback };

// What `generate` gives.
struct Generation {
  std::string text;           // Without the prompt.
  std::vector<Token> tokens;  // With the stop token, if one came.
  StopReason reason = StopReason::kMaxTokens;
  std::int64_t prompt_tokens = 0;
  // The time until the first token was chosen, and the time of all the others.
  double prompt_seconds = 0;
  double seconds = 0;
};

// Continues a prompt. One that is longer than the model's context is a kInvalidArgument error.
Generation generate(const Model& model, const Tokenizer& tokenizer, std::string_view prompt,
                    const GenerateOptions& options = {});

// The same in a session that may have read other text. What it has in common with the start of the
// prompt is not read again, so each turn of a chat costs only its new tokens. It keeps to the
// session's context.
Generation generate(Session& session, const Tokenizer& tokenizer, std::string_view prompt,
                    const GenerateOptions& options = {});

}  // namespace reel::lm
