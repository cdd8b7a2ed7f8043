// The `reel` command: its flags, and how it reports failure.

#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <limits>

#include <CLI/CLI.hpp>

#include "tools/cli/train.h"

namespace reel::cli {
namespace {

void add_train_flags(CLI::App& command, TrainFlags& flags) {
  const CLI::Range positive(1, std::numeric_limits<int>::max(), "POSITIVE");
  const auto path = [&](const char* name, std::optional<std::string>& value, const char* type,
                        const char* help) {
    command.add_option(name, value, help)->type_name(type)->check([](const std::string& text) {
      return text.empty() ? "the path is empty" : "";
    });
  };
  path("--data", flags.data, "FILE",
       "Samples to train on, as JSON Lines, gzipped or not [synthetic]");
  path("--test", flags.test, "FILE", "Samples to test on [a tenth of the data, held out]");
  command.add_option("--epochs", flags.epochs, "Passes over the data")
      ->check(positive)
      ->capture_default_str();
  command.add_option("--batch", flags.batch, "Samples to a step")
      ->check(positive)
      ->capture_default_str();
  command.add_option("--seed", flags.seed, "Seeds the weights and the shuffling")
      ->capture_default_str();
  command.add_option("--threads", flags.threads, "Threads to use [every core]")->check(positive);
  path("--out", flags.out, "DIR", "Where to save step.json, model.json and model.safetensors");
}

int run(int argc, char** argv) {
  CLI::App app("Reel trains models, fast.", "reel");
  app.require_subcommand(1);
  TrainFlags flags;
  add_train_flags(*app.add_subcommand("train", "Train the mixture of experts on LocalSamples"),
                  flags);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& help) {
    return app.exit(help);
  } catch (const CLI::ParseError& error) {
    std::cerr << "reel: " << error.what() << " (see reel --help)\n";
    return 2;
  }

  // `bazel run` starts a program in a folder of its own, and names the caller's here.
  if (const char* caller = std::getenv("BUILD_WORKING_DIRECTORY"))
    std::filesystem::current_path(caller);
  train(flags);
  return 0;
}

}  // namespace
}  // namespace reel::cli

int main(int argc, char** argv) {
  try {
    return reel::cli::run(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "reel: " << error.what() << '\n';
    return 1;
  }
}
