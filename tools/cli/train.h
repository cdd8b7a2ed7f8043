#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace reel::cli {

struct TrainFlags {
  std::optional<std::string> data;
  std::optional<std::string> test;
  int epochs = 5;
  int batch = 64;
  std::uint64_t seed = 0;
  std::optional<int> threads;
  std::string device = "cpu";
  std::optional<std::string> out;
};

// `reel train`. Progress goes to stderr, and the result to stdout as one line of JSON.
void train(const TrainFlags& flags);

}  // namespace reel::cli
