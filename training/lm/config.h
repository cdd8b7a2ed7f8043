#pragma once

#include <cstdint>
#include <iosfwd>
#include <vector>

namespace reel::lm {

// The families of model. The first two differ only in which elements rotary positions pair up.
enum class Architecture : std::uint8_t { kLlama, kQwen2, kGpt2 };

// Writes the name that files give it: "llama", "qwen2" or "gpt2".
std::ostream& operator<<(std::ostream& out, Architecture architecture);

// The settings of a model.
struct Config {
  Architecture architecture = Architecture::kLlama;
  std::int64_t vocabulary = 0;
  std::int64_t context = 0;  // The most tokens that it was trained to take.
  std::int64_t layers = 0;
  std::int64_t width = 0;
  std::int64_t feedforward = 0;
  std::int64_t heads = 0;
  std::int64_t key_value_heads = 0;
  std::int64_t head_depth = 0;
  double norm_epsilon = 1e-5;
  // For each pair of a head's elements, the angle by which it turns from one position to the next,
  // with any scaling of the context worked in. GPT-2 learns its positions, and has none.
  std::vector<float> rotary_frequencies = {};
  // What the turned queries and keys are multiplied by, which YaRN's scaling sets.
  double rotary_magnitude = 1;

  // How many positions it can tell apart. Rotary ones go on for as long as f32 counts exactly.
  std::int64_t most_positions() const {
    return architecture == Architecture::kGpt2 ? context : 1 << 24;
  }
};

}  // namespace reel::lm

namespace reel::internal {

// Throws kInvalidArgument unless each size is in range, and they suit one another. It does not look
// at the rotary frequencies, which can then be worked out in little memory.
void check_sizes(const lm::Config& config);

}  // namespace reel::internal
