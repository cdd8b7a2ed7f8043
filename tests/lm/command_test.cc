// `reel generate` and `reel tune`.

#include "tests/tools/command.h"

#include "tests/lm/models.h"

namespace reel {
namespace {

std::string model() { return golden_path("llama.gguf"); }

CommandResult succeed(const Words& arguments) {
  CommandResult result = run_command(reel_command(arguments));
  EXPECT_EQ(result.status, 0) << result.err;
  return result;
}

nlohmann::json tune(const Words& flags, const std::string& base = model()) {
  return nlohmann::json::parse(succeed(Words{"tune", base, "--learning-rate", "0.02"} + flags).out);
}

std::string some_text(const std::string& line_end = "\n") {
  std::string text;
  for (int i = 0; i < 60; ++i) text += "Hello there, it's " + std::to_string(i) + line_end;
  return text;
}

std::string pairs() {
  std::string lines;
  for (int i = 0; i < 30; ++i)
    lines += R"({"prompt": ")" + std::to_string(i * 7) +
             R"(!", "completion": " Hello there"})"
             "\n";
  return lines;
}

TEST(GenerateCommand, PrintsWhatTheLibraryGivesAndItsSpeed) {
  const auto [llama, tokenizer] = lm::load(model());
  const lm::Generation expected =
      lm::generate(llama, tokenizer, "the",
                   {.max_tokens = 9, .sampling = {.temperature = 0.7, .top_k = 20, .seed = 3}});
  const CommandResult result = succeed({"generate", model(), "--prompt", "the", "--tokens", "9",
                                        "--temperature", "0.7", "--top-k", "20", "--seed", "3"});
  EXPECT_EQ(result.out, expected.text + '\n');
  EXPECT_NE(result.err.find("generated 9 at"), std::string::npos) << result.err;
  expect_refusal({"generate", model(), "--prompt", std::string(80, '#')},
                 "the prompt has 82 tokens");
  expect_refusal({"generate", "absent.gguf", "--prompt", "a"}, "absent.gguf");
}

TEST(TuneCommand, TeachesAQuantizedModelItsCompletionsAndWhereToStop) {
  const std::string base =
      changed_gguf([](Gguf& file) { quantize_matrices(file, Quantization::kQ4_0); });
  write_text("pairs.jsonl", pairs());
  const nlohmann::json summary =
      tune({"--data", "pairs.jsonl", "--out", "run", "--epochs", "4"}, base);
  EXPECT_GT(summary["test_perplexity_before"], 100);
  EXPECT_LT(summary["test_perplexity"], 2);
  EXPECT_EQ(succeed({"generate", base, "--adapter", "run", "--prompt", "55!"}).out,
            " Hello there\n");
  EXPECT_EQ(run_command({"examples/merge_adapter", base, temp_path("merged.gguf"),
                         temp_path("run/adapter.gguf")})
                .status,
            0);
  EXPECT_EQ(succeed({"generate", "merged.gguf", "--prompt", "55!"}).out, " Hello there\n");
  EXPECT_NE(file_text("run/report.html").find("test perplexity before"), std::string::npos);
  EXPECT_EQ(std::ranges::count(file_text("run/metrics.jsonl"), '\n'), 4);
  for (const auto& [name, tensor] : load_tensors(temp_path("run/checkpoint.safetensors")))
    EXPECT_FALSE(name.ends_with("weight")) << name;
}

TEST(TuneCommand, ScoresTheCompletionsAlone) {
  write_text("pairs.jsonl", pairs());
  write_text("test.jsonl", R"({"prompt": "the", "completion": "re 12", "id": 1})");
  const auto [llama, tokenizer] = lm::load(model());
  std::vector<lm::Token> tokens = tokenizer.encode("the");
  std::vector<lm::Token> labels(tokens.size() - 1, -100);
  for (const lm::Token token : tokenizer.encode("re 12", {.continues = true})) {
    tokens.push_back(token);
    labels.push_back(token);
  }
  labels.push_back(2);
  const double loss =
      cross_entropy(llama(tensor(tokens, {1, std::ssize(tokens)}))[0], tensor(labels))
          .item<float>();
  const double before = tune(
      {"--data", "pairs.jsonl", "--test", "test.jsonl", "--out", "run"})["test_perplexity_before"];
  EXPECT_NEAR(std::log(before), loss, 1e-4);
}

TEST(TuneCommand, ResumesToTheSameAdapterAndOnlyTheSameRun) {
  write_text("a.txt", some_text());
  const Words flags = {"--data", "a.txt", "--dropout", "0.1", "--batch", "2", "--context", "40"};
  tune(flags + Words{"--out", "whole", "--epochs", "2"});
  tune(flags + Words{"--out", "parts"});
  EXPECT_GT(tune(flags + Words{"--out", "parts", "--epochs", "2", "--resume"})["resumed_from_step"],
            0);
  EXPECT_EQ(file_text("parts/adapter.gguf"), file_text("whole/adapter.gguf"));

  const Files before = files_in("parts");
  const std::string other =
      changed_gguf([](Gguf& file) { quantize_matrices(file, Quantization::kQ8_0); });
  const CommandResult result = run_command(
      reel_command(Words{"tune", other, "--out", "parts", "--epochs", "3", "--resume"} + flags));
  EXPECT_NE(result.err.find("the model was"), std::string::npos) << result.err;
  expect_refusal(Words{"tune", model(), "--out", "parts"} + flags,
                 "holds an earlier run's adapter.gguf");
  EXPECT_EQ(files_in("parts"), before);
  tune(flags + Words{"--out", "parts", "--overwrite"});
  EXPECT_NE(file_text("parts/adapter.gguf"), file_text("whole/adapter.gguf"));
}

TEST(TuneCommand, DoesNotRepeatAFirstTokenThatItsDataSpells) {
  const auto tuned = [](const std::string& first) {
    write_text("a.jsonl", R"({"text": ")" + first + "Hello\"}\n" + R"({"prompt": ")" + first +
                              R"(the", "completion": "re"})");
    write_text("a.txt", first + "Hello there");
    return tune(
        {"--data", "a.jsonl", "--test", "a.txt", "--special", "--out", "run", "--overwrite"});
  };
  EXPECT_EQ(tuned("<s>"), tuned(""));
}

TEST(TuneCommand, ReadsTextAsWindowsSavesIt) {
  write_text("plain.txt", some_text());
  write_text("windows.txt", "\xEF\xBB\xBF" + some_text("\r\n"));
  EXPECT_EQ(tune({"--data", "plain.txt", "--out", "a"}),
            tune({"--data", "windows.txt", "--out", "b"}));
}

TEST(TuneCommand, NamesWhatIsWrongWithItsDataOrItsFolder) {
  const auto refuses = [](const std::string& name, const std::string& text,
                          const std::string& message) {
    write_text(name, text);
    expect_refusal({"tune", model(), "--data", name, "--out", "run"}, message);
  };
  refuses("a.jsonl", pairs() + R"({"prompt": "a"})", "a.jsonl:31: ");
  refuses("a.jsonl", R"({"prompt": ")" + std::string(70, '#') + R"(", "completion": "a"})",
          "a.jsonl:1: it has 73 tokens");
  refuses("a.jsonl", R"({"messages": []})", R"(needs "prompt" and "completion", or else "text")");
  refuses("a.jsonl", "[1]", "expected JSON Lines");
  refuses("a.txt", "caf\xE9", "--encoding");
  refuses("a.txt", "", "no text");
  refuses("a.txt", "Hello", "only one example");
  EXPECT_FALSE(std::filesystem::exists(temp_path("run")));
  std::filesystem::create_directory(temp_path("run"));
  write_text("run/adapter.gguf", "somebody's");
  refuses("a.txt", some_text(), "Reel did not write it");
}

}  // namespace
}  // namespace reel
