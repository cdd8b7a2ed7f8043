// The `reel` command: its flags, and how it reports failure.

#include <charconv>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <limits>
#include <string_view>

#include <CLI/CLI.hpp>

#include "tools/cli/devices.h"
#include "tools/cli/train.h"

namespace reel::cli {
namespace {

// Left to itself, the parser would read 010 as octal.
CLI::Validator decimal(std::uint64_t least, std::uint64_t most) {
  const auto check = [=](std::string& text) -> std::string {
    std::uint64_t value = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (error != std::errc() || *end != '\0' || value < least || value > most) {
      return text + " is not a whole number from " + std::to_string(least) + " to " +
             std::to_string(most);
    }
    text = std::to_string(value);
    return "";
  };
  return {check, ""};
}

void add_train_flags(CLI::App& command, TrainFlags& flags) {
  const auto path = [&](const char* name, auto& value, const char* type, const char* help) {
    const auto check = [](const std::string& text) {
      return text.empty() ? "the path is empty" : "";
    };
    command.add_option(name, value, help)->type_name(type)->check(check);
  };
  const auto number = [&](const char* name, auto& value, const CLI::Validator& range,
                          const char* help) {
    command.add_option(name, value, help)->type_name("N")->transform(range)->capture_default_str();
  };
  const CLI::Validator positive = decimal(1, std::numeric_limits<int>::max());
  path("--data", flags.data, "FILE",
       "Samples to train on, as JSON Lines, gzipped or not [synthetic]");
  path("--test", flags.test, "FILE", "Samples to test on [a tenth of the data, held out]");
  number("--epochs", flags.epochs, positive, "Passes over the data");
  number("--batch", flags.batch, positive, "Samples to a step");
  number("--seed", flags.seed, decimal(0, std::numeric_limits<std::uint64_t>::max()),
         "Seeds the weights and the shuffling");
  number("--threads", flags.threads, positive, "Threads to use [every core]");
  command.add_option("--device", flags.device, "cpu, vulkan, or vulkan:N of reel devices")
      ->type_name("NAME")
      ->capture_default_str();
  path("--out", flags.out, "DIR", "Where to save step.json, model.json and model.safetensors");
}

int run(int argc, char** argv) {
  CLI::App app("Reel trains models, fast.", "reel");
  TrainFlags flags;
  CLI::App& command = *app.add_subcommand("train", "Train the mixture of experts on LocalSamples");
  add_train_flags(command, flags);
  const CLI::App& listing = *app.add_subcommand("devices", "List the devices that --device takes");
  app.require_subcommand(0, 1);
  try {
    app.parse(argc, argv);
    if (app.get_subcommands().empty()) throw CLI::RequiredError("A command, such as train,");
  } catch (const CLI::Success& help) {
    return app.exit(help);
  } catch (const CLI::ParseError& error) {
    const std::string_view cause = error.what();
    std::cerr << (cause.starts_with("reel: ") ? "" : "reel: ") << cause << " (see reel --help)\n";
    return 2;
  }

  if (listing.parsed()) {
    list_devices();
    return 0;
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
