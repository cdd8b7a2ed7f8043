#include "reel/training/lm/generate.h"

#include <algorithm>
#include <chrono>
#include <optional>
#include <utility>

#include "reel/core/base/fail.h"
#include "reel/training/lm/tokenizer/text_stream.h"

namespace reel::lm {
namespace {

constexpr std::int64_t kUsualTokens = 256;

class Stopwatch {
 public:
  // The seconds since it started, or since the last call.
  double lap() {
    const Clock::time_point start = std::exchange(start_, Clock::now());
    return std::chrono::duration<double>(start_ - start).count();
  }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

std::vector<Token> prompt_tokens(const Tokenizer& tokenizer, std::string_view prompt,
                                 bool parse_special, std::int64_t context) {
  std::vector<Token> tokens = tokenizer.encode_prompt(prompt, parse_special);
  // A model without a first token has seen each text start after the end of another.
  if (const std::optional<Token> end = tokenizer.end_token(); tokens.empty() && end)
    tokens = {*end};
  if (tokens.empty() || std::ssize(tokens) > context) {
    internal::fail(ErrorKind::kInvalidArgument, "the prompt has ", tokens.size(),
                   " tokens, and the context takes 1 to ", context);
  }
  return tokens;
}

Generation continue_tokens(Session& session, const Tokenizer& tokenizer, std::vector<Token> unread,
                           bool has_text, const GenerateOptions& options) {
  const std::int64_t most = options.max_tokens.value_or(kUsualTokens);
  if (most < 0)
    internal::fail(ErrorKind::kInvalidArgument, "max_tokens is ", most, ", expected 0 or more");
  const Sampler sampler(options.sampling);
  Stopwatch stopwatch;
  Generation result{.prompt_tokens = std::ssize(unread)};
  // The last token is always read, for its logits.
  const auto first_new = std::ranges::mismatch(unread.begin(), unread.end() - 1,
                                               session.tokens().begin(), session.tokens().end())
                             .in1;
  session.truncate(first_new - unread.begin());
  unread.erase(unread.begin(), first_new);

  const auto show = [&](const std::string& text) {
    result.text += text;
    return text.empty() || !options.on_text || options.on_text(text);
  };
  TextStream stream;
  while (std::ssize(result.tokens) < most && result.reason == StopReason::kMaxTokens) {
    std::vector<float> logits = session.feed(unread);
    // A model's table may be padded with rows that stand for no token.
    logits.resize(std::min<std::size_t>(logits.size(), tokenizer.size()));
    unread = {sampler(std::move(logits), session.tokens())};
    const bool is_first = result.tokens.empty();
    if (is_first) result.prompt_seconds = stopwatch.lap();
    result.tokens.push_back(unread[0]);
    if (tokenizer.is_stop(unread[0])) {
      result.reason = StopReason::kStopToken;
    } else if (!show(stream.add(tokenizer.decode(unread, {.continues = !is_first || has_text})))) {
      result.reason = StopReason::kCallback;
    } else if (std::ssize(session.tokens()) == session.context() &&
               std::ssize(result.tokens) < most) {
      result.reason = StopReason::kContextFull;
    }
  }
  if (result.reason != StopReason::kCallback) show(stream.finish());
  result.seconds = stopwatch.lap();
  return result;
}

}  // namespace

Generation generate(const Model& model, const Tokenizer& tokenizer, std::string_view prompt,
                    const GenerateOptions& options) {
  const Config& config = model.config();
  std::vector<Token> tokens =
      prompt_tokens(tokenizer, prompt, options.parse_special, config.context);
  Session session(model,
                  {.context = options.max_tokens ? config.most_positions() : config.context});
  return continue_tokens(session, tokenizer, std::move(tokens), !prompt.empty(), options);
}

Generation generate(Session& session, const Tokenizer& tokenizer, std::string_view prompt,
                    const GenerateOptions& options) {
  return continue_tokens(session, tokenizer,
                         prompt_tokens(tokenizer, prompt, options.parse_special, session.context()),
                         !prompt.empty(), options);
}

}  // namespace reel::lm
