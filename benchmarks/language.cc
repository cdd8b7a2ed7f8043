// Usage: language [--device D] [--profile] MODEL [prompt] [generate] [room] [lora]
// Times a language model on random tokens, and prints a line of JSON for each case.

#include <iostream>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <CLI/CLI.hpp>

#include "benchmarks/memory.h"
#include "benchmarks/timing.h"
#include "reel/lm.h"

namespace reel::benchmarks {
namespace {

// These are as many as llama-bench is given.
constexpr std::int64_t kPromptTokens = 256;
constexpr std::int64_t kGeneratedTokens = 128;

std::vector<lm::Token> random_tokens(const lm::Model& model, std::int64_t count) {
  return randint(0, model.config().vocabulary, {count}, DType::kI32, Device::cpu())
      .to_vector<lm::Token>();
}

double prompt_rate(const lm::Model& model) {
  lm::Session session(model);
  const std::vector<lm::Token> tokens = random_tokens(model, kPromptTokens);
  return kPromptTokens / seconds_per_call([&] {
           session.truncate(0);
           session.feed(tokens);
         });
}

void feed_singly(lm::Session& session, const std::vector<lm::Token>& tokens) {
  session.truncate(0);
  for (const lm::Token& token : tokens) session.feed({&token, 1});
}

double generating_rate(const lm::Model& model) {
  lm::Session session(model);
  const std::vector<lm::Token> tokens = random_tokens(model, kGeneratedTokens);
  return kGeneratedTokens / seconds_per_call([&] { feed_singly(session, tokens); });
}

// The time of the first tokens with room for 4,096, over that with room for 128. The two take
// turns, so that a busy machine slows both alike.
double cost_of_room(const lm::Model& model) {
  constexpr int kTurns = 10;
  lm::Session small(model, {.room = 128});
  lm::Session large(model, {.room = 4096});
  const std::vector<lm::Token> tokens = random_tokens(model, 16);
  const auto seconds = [&](lm::Session& session) {
    const Clock::time_point start = Clock::now();
    feed_singly(session, tokens);
    return seconds_since(start);
  };
  return median_round([&] {
    double with_small = 0;
    double with_large = 0;
    for (int turn = 0; turn < kTurns; ++turn) {
      with_small += seconds(small);
      with_large += seconds(large);
    }
    return with_large / with_small;
  });
}

// With an adapter of rank 8 on every linear layer of the blocks, and AdamW.
double lora_seconds(const lm::Model& base) {
  const lm::Model model = base.with_lora();
  const Trainer trainer(
      [&](const Tensor& tokens) { return model.features(tokens); },
      [&](const Tensor& features, const Tensor& labels) { return model.loss(features, labels); },
      optim::AdamW(model.trainable_parameters()));
  const Tensor tokens = tensor(random_tokens(model, kPromptTokens + 1), {1, kPromptTokens + 1});
  return seconds_per_call(
      [&] { trainer.train_step(slice(tokens, 1, 0, -1), slice(tokens, 1, 1)).loss.item<float>(); });
}

void measure(const lm::Model& model, const std::string& name) {
  std::map<std::string, double> figures;
  if (name == "prompt") figures["tokens_per_second"] = prompt_rate(model);
  if (name == "generate") figures["tokens_per_second"] = generating_rate(model);
  if (name == "room") figures["time_ratio"] = cost_of_room(model);
  if (name == "lora") {
    figures["step_seconds"] = lora_seconds(model);
    figures["peak_mebibytes"] = memory_mebibytes("VmHWM:");
  }
  if (figures.empty()) throw Error(ErrorKind::kInvalidArgument, "there is no case " + name);
  std::cout << R"({"case": ")" << name << '"';
  for (const auto& [key, figure] : figures) std::cout << ", \"" << key << "\": " << figure;
  std::cout << "}\n";
}

}  // namespace
}  // namespace reel::benchmarks

int main(int argc, char** argv) try {
  using namespace reel;
  CLI::App app("Times a language model.");
  std::string path;
  std::string device = "cpu";
  std::vector<std::string> cases = {"prompt", "generate"};
  bool profile = false;
  app.add_option("MODEL", path)->required();
  app.add_option("CASE", cases, "prompt, generate, room or lora");
  app.add_option("--device", device);
  app.add_flag("--profile", profile, "Print the time of each kernel");
  CLI11_PARSE(app, argc, argv);
  const lm::Model model = lm::load_model(path, Device::named(device));
  std::optional<Profiler> profiler;
  if (profile) profiler.emplace();
  for (const std::string& name : cases) benchmarks::measure(model, name);
  for (const Profile& each : profiler ? profiler->profiles() : std::vector<Profile>())
    std::cerr << each;
  return 0;
} catch (const std::exception& error) {
  std::cerr << "language: " << error.what() << '\n';
  return 1;
}
