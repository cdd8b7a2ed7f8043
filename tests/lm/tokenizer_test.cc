#include <random>

#include "tests/lm/models.h"

namespace reel {
namespace {

using Tokens = std::vector<lm::Token>;

class EachTokenizer : public testing::TestWithParam<std::string> {
 protected:
  const lm::Tokenizer tokenizer = lm::load_tokenizer(golden_path(GetParam()));
};

TEST_P(EachTokenizer, GivesTheTokensOfItsReference) {
  const nlohmann::json golden = nlohmann::json::parse(read_text(golden_path("tokens.json")));
  const std::vector<std::string> texts = golden["texts"];
  for (const bool parse_special : {false, true}) {
    const std::vector<Tokens> expected = golden["tokens"][GetParam()][parse_special ? 1 : 0];
    ASSERT_EQ(expected.size(), texts.size());
    for (std::size_t i = 0; i < texts.size(); ++i)
      EXPECT_EQ(tokenizer.encode(texts[i], {.parse_special = parse_special}), expected[i])
          << texts[i];
  }
}

TEST_P(EachTokenizer, GivesAnyBytesBack) {
  std::minstd_rand random(1);
  for (int i = 0; i < 200; ++i) {
    // Without these bytes there is no accent to compose, and no SentencePiece space.
    std::string text = "a";
    for (int j = 0; j < i % 20; ++j) text += static_cast<char>(random() % 3 == 0 ? ' ' : random());
    std::erase_if(text, [](char c) { return c == '\xCC' || c == '\xE2' || c == '\xCD'; });
    EXPECT_EQ(tokenizer.decode(tokenizer.encode(text)), text);
  }
}

TEST_P(EachTokenizer, KeepsTextThatSpellsASpecialTokenAsText) {
  const Tokens plain = tokenizer.encode("a</s>", {.add_special = false});
  EXPECT_EQ(std::ranges::count(plain, 2), 0);
  EXPECT_EQ(tokenizer.decode(plain), "a</s>");
  const Tokens parsed = tokenizer.encode("a</s>", {.add_special = false, .parse_special = true});
  EXPECT_EQ(parsed.back(), 2);
  EXPECT_EQ(tokenizer.decode(parsed), "a");
  EXPECT_EQ(tokenizer.decode(parsed, {.show_special = true}), "a</s>");
}

TEST_P(EachTokenizer, ContinuesATextWithNothingBetween) {
  Tokens tokens = tokenizer.encode("the");
  const Tokens more = tokenizer.encode("n there", {.continues = true});
  tokens.insert(tokens.end(), more.begin(), more.end());
  EXPECT_EQ(tokenizer.decode(tokens), "then there");
}

// In quadratic time, each of these would outlast the test's limit.
TEST_P(EachTokenizer, TakesLongRunsOfOneThing) {
  for (const std::string piece : {"a", " ", " \n", "1", "\xFF", "<tool", "\u0307\u0323"}) {
    std::string text = "!";
    while (text.size() < 300'000) text += piece;
    EXPECT_EQ(tokenizer.decode(tokenizer.encode(text)).size(), text.size());
  }
}

INSTANTIATE_TEST_SUITE_P(, EachTokenizer,
                         testing::Values("gpt2", "qwen2", "llama3", "smollm", "llama", "metaspace",
                                         "llama.gguf"),
                         [](const auto& each) {
                           return each.param == "llama.gguf" ? "gguf" : each.param;
                         });

TEST(Tokenizer, ReadsAByteLevelVocabularyFromGgufAsFromJson) {
  for (const auto& [folder, name] :
       {std::pair("gpt2", "gpt-2"), {"llama3", "llama-bpe"}, {"smollm", "smollm"}}) {
    const nlohmann::json model =
        nlohmann::json::parse(read_text(golden_path(folder) / "tokenizer.json"))["model"];
    std::vector<std::string> tokens(model["vocab"].size());
    for (const auto& [token, number] : model["vocab"].items()) tokens[number] = token;
    std::vector<std::string> merges;
    for (const std::vector<std::string> pair : model["merges"])
      merges.push_back(pair[0] + ' ' + pair[1]);
    save_gguf({{{"tokenizer.ggml.model", "gpt2"},
                {"tokenizer.ggml.pre", name},
                {"tokenizer.ggml.tokens", tokens},
                {"tokenizer.ggml.merges", merges},
                {"tokenizer.ggml.bos_token_id", 1U}}},
              temp_path("vocabulary.gguf"));
    const std::string text = "WE'LL be there  in 202412!?\r\n";
    EXPECT_EQ(lm::load_tokenizer(temp_path("vocabulary.gguf")).encode(text),
              lm::load_tokenizer(golden_path(folder)).encode(text));
  }
}

TEST(Tokenizer, KnowsWhatEndsAText) {
  const lm::Tokenizer tokenizer = lm::load_tokenizer(
      changed_folder("qwen2", "generation_config.json",
                     [](nlohmann::json& json) { json["eos_token_id"] = {0, 2}; }));
  EXPECT_EQ(tokenizer.end_token(), 2);
  EXPECT_TRUE(tokenizer.is_stop(0));
  EXPECT_FALSE(tokenizer.is_stop(1));
  EXPECT_ERROR(tokenizer.decode(Tokens{9999}), kIndex, "9999");
}

TEST(Tokenizer, EndsATextWithTheTokenOfItsOwnSettings) {
  const auto folder = changed_folder("qwen2", "config.json",
                                     [](nlohmann::json& json) { json["eos_token_id"] = {0, 2}; });
  for (const std::string end : {R"("</s>")", R"({"content": "</s>"})"}) {
    write_text("qwen2/tokenizer_config.json", R"({"eos_token": )" + end + '}');
    EXPECT_EQ(lm::load_tokenizer(folder).end_token(), 2);
  }
}

TEST(Tokenizer, StopsAtTheEndOfATurnThatAGgufFileDoesNotName) {
  save_gguf({{{"tokenizer.ggml.model", "gpt2"},
              {"tokenizer.ggml.pre", "llama-bpe"},
              {"tokenizer.ggml.tokens",
               std::vector<std::string>{"a", "<|end_of_text|>", "<|eot_id|>", "<|python_tag|>"}},
              {"tokenizer.ggml.token_type", std::vector{1, 3, 3, 3}},
              {"tokenizer.ggml.merges", std::vector<std::string>()},
              {"tokenizer.ggml.eos_token_id", 1U},
              {"tokenizer.ggml.unknown_token_id", 1U}}},
            temp_path("chat.gguf"));
  const lm::Tokenizer tokenizer = lm::load_tokenizer(temp_path("chat.gguf"));
  EXPECT_EQ(tokenizer.end_token(), 1);
  EXPECT_TRUE(tokenizer.is_stop(2));
  EXPECT_FALSE(tokenizer.is_stop(3));
  // A byte that it lacks must not end the text.
  EXPECT_EQ(tokenizer.encode("a\4a"), Tokens({0, 0}));
}

TEST(TextStream, NeverSplitsACharacter) {
  lm::TextStream stream;
  EXPECT_EQ(stream.add("a\xF0\x9F"), "a");
  EXPECT_EQ(stream.add("\xA6"), "");
  EXPECT_EQ(stream.add("\x99\xC3"), "\U0001F999");
  EXPECT_EQ(stream.add("z\x80\xE6"), "\uFFFDz\uFFFD");
  EXPECT_EQ(stream.finish(), "\uFFFD");
}

}  // namespace
}  // namespace reel
