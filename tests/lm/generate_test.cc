#include "tests/lm/models.h"

namespace reel {
namespace {

using Tokens = std::vector<lm::Token>;

// How often each of four tokens is drawn, whose probabilities are 0.1, 0.4, 0.2 and 0.3.
Tensor shares(const lm::SamplingOptions& options) {
  constexpr int kDraws = 10'000;
  const std::vector<float> logits = log(floats({0.1, 0.4, 0.2, 0.3})).to_vector<float>();
  const lm::Sampler sampler(options);
  std::vector<float> counts(4);
  for (int i = 0; i < kDraws; ++i) ++counts[sampler(logits)];
  return tensor(counts) / kDraws;
}

TEST(Sampler, DrawsInProportionToWhatIsLeft) {
  constexpr double kNoise = 0.02;
  EXPECT_TRUE(near(shares({}), {0, 1, 0, 0}));
  EXPECT_TRUE(near(shares({.temperature = 1}), {0.1, 0.4, 0.2, 0.3}, kNoise));
  EXPECT_TRUE(
      near(shares({.temperature = 0.5}), {1 / 30.0, 16 / 30.0, 4 / 30.0, 9 / 30.0}, kNoise));
  EXPECT_TRUE(near(shares({.temperature = 1e-30}), {0, 1, 0, 0}));
  EXPECT_TRUE(near(shares({.temperature = 1, .top_k = 2}), {0, 4 / 7.0, 0, 3 / 7.0}, kNoise));
  EXPECT_TRUE(
      near(shares({.temperature = 1, .top_p = 0.75}), {0, 4 / 9.0, 2 / 9.0, 3 / 9.0}, kNoise));
  EXPECT_TRUE(near(shares({.temperature = 1, .top_k = 3, .top_p = 0.75}), {0, 4 / 7.0, 0, 3 / 7.0},
                   kNoise));
  EXPECT_TRUE(near(shares({.temperature = 1, .top_p = 0}), {0, 1, 0, 0}));
  EXPECT_TRUE(near(shares({.temperature = 1, .min_p = 0.6}), {0, 4 / 7.0, 0, 3 / 7.0}, kNoise));
  const auto is_even = [](std::span<const lm::Token>, lm::Token token) { return token % 2 == 0; };
  EXPECT_TRUE(near(shares({.allow = is_even, .temperature = 1}), {1 / 3.0, 0, 2 / 3.0, 0}, kNoise));
}

TEST(Sampler, PenalisesEachRecentTokenOnce) {
  const lm::Sampler sampler({.repetition_penalty = 2, .repetition_window = 2});
  EXPECT_EQ(sampler({3, 2}, Tokens{0}), 1);
  EXPECT_EQ(sampler({-2, -3}, Tokens{0}), 1);
  EXPECT_EQ(sampler({5, 2}, Tokens{0, 0}), 0);
  EXPECT_EQ(sampler({3, 2, 0}, Tokens{0, 2, 2}), 0);
}

TEST(Sampler, RefusesWhatItCannotDrawFrom) {
  EXPECT_ERROR(lm::Sampler()({1, kNan}), kNan, "nan");
  EXPECT_ERROR(lm::Sampler({.allow = [](auto, auto) { return false; }})({1, 2}), kInvalidArgument,
               "no token is allowed");
  EXPECT_ERROR(lm::Sampler({.temperature = -1}), kInvalidArgument, "temperature is -1");
  EXPECT_ERROR(lm::Sampler({.top_p = 2}), kInvalidArgument, "top_p is 2");
}

// Allows only these tokens, one after another, after a prompt of `length`.
lm::SamplingOptions forcing(const Tokens& tokens, std::size_t length) {
  return {.allow = [=](std::span<const lm::Token> so_far, lm::Token token) {
    return token == tokens[(so_far.size() - length) % tokens.size()];
  }};
}

class Generate : public testing::Test {
 protected:
  const lm::Pretrained llama = lm::load(golden_path("llama"));
  const lm::Model& model = llama.model;
  const lm::Tokenizer& tokenizer = llama.tokenizer;
};

TEST_F(Generate, TakesTheLikeliestTokenOfTheWholeModel) {
  Tokens tokens = tokenizer.encode("Hello there");
  const lm::Generation made = lm::generate(model, tokenizer, "Hello there", {.max_tokens = 6});
  EXPECT_EQ(made.prompt_tokens, tokens.size());
  EXPECT_EQ(made.reason, lm::StopReason::kMaxTokens);
  ASSERT_EQ(made.tokens.size(), 6);
  for (const lm::Token token : made.tokens) {
    const Tensor logits = model(tensor(tokens, {1, std::ssize(tokens)}))[0][-1];
    EXPECT_EQ(token, values(argmax(slice(logits, 0, 0, tokenizer.size())))[0]);
    tokens.push_back(token);
  }
}

TEST_F(Generate, StreamsWholeCharactersUntilAStopToken) {
  Tokens script = tokenizer.encode("\u6c34\U0001F999", {.continues = true});
  ASSERT_EQ(script.size(), 7);
  script.push_back(2);
  std::vector<std::string> pieces;
  const auto note = [&](std::string_view text) { return pieces.emplace_back(text), true; };
  const lm::Generation made =
      lm::generate(model, tokenizer, "", {.sampling = forcing(script, 1), .on_text = note});
  EXPECT_EQ(pieces, std::vector<std::string>({"\u6c34", "\U0001F999"}));
  EXPECT_EQ(made.text, "\u6c34\U0001F999");
  EXPECT_EQ(made.tokens, script);
  EXPECT_EQ(made.reason, lm::StopReason::kStopToken);

  const lm::Generation cut =
      lm::generate(model, tokenizer, "",
                   {.sampling = forcing(script, 1), .on_text = [](auto) { return false; }});
  EXPECT_EQ(cut.text, "\u6c34");
  EXPECT_EQ(cut.reason, lm::StopReason::kCallback);
}

TEST_F(Generate, PassesTheContextOnlyWhenAskedAndAble) {
  const lm::SamplingOptions endless = forcing({100}, 0);
  const lm::Generation usual = lm::generate(model, tokenizer, "", {.sampling = endless});
  EXPECT_EQ(usual.tokens.size(), 64);
  EXPECT_EQ(usual.reason, lm::StopReason::kContextFull);
  EXPECT_EQ(
      lm::generate(model, tokenizer, "", {.max_tokens = 70, .sampling = endless}).tokens.size(),
      70);
  EXPECT_ERROR(lm::generate(model, tokenizer, std::string(100, '\1'), {.max_tokens = 1}),
               kInvalidArgument, "102 tokens", "64");

  const auto [gpt2, its_tokenizer] = lm::load(golden_path("gpt2"));
  EXPECT_EQ(lm::generate(gpt2, its_tokenizer, "", {.max_tokens = 70, .sampling = endless}).reason,
            lm::StopReason::kContextFull);
  EXPECT_ERROR(lm::Session(gpt2, {.context = 65}), kInvalidArgument, "only 64 positions");
}

TEST_F(Generate, GivesTheSameInASessionThatHasReadOtherText) {
  const lm::GenerateOptions options{.max_tokens = 8, .sampling = {.temperature = 1, .seed = 5}};
  lm::Session session(model);
  for (const char* prompt : {"Hello there", "Hello there", "Hello then it's 12"})
    EXPECT_EQ(lm::generate(session, tokenizer, prompt, options).tokens,
              lm::generate(model, tokenizer, prompt, options).tokens);
  EXPECT_NE(
      lm::generate(model, tokenizer, "Hello", options).tokens,
      lm::generate(model, tokenizer, "Hello", {.max_tokens = 8, .sampling = {.temperature = 1}})
          .tokens);
}

TEST_F(Generate, LeavesASessionAsItWasAfterBadTokens) {
  lm::Session session(model);
  EXPECT_ERROR(session.feed(Tokens{5, 344}), kInvalidArgument, "344");
  EXPECT_ERROR(session.feed(Tokens(65, 5)), kInvalidArgument, "65 tokens", "64");
  EXPECT_ERROR(session.truncate(1), kInvalidArgument, "1 of 0");
  EXPECT_EQ(session.feed(Tokens{5}), lm::Session(model).feed(Tokens{5}));
}

}  // namespace
}  // namespace reel
