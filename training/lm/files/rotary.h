#pragma once

#include <cstdint>

#include "reel/training/lm/config.h"

// The frequencies of rotary positions, and the ways of stretching them to a longer context. Each
// function throws kFile for settings that are out of range.
namespace reel::internal {

// Sets them for a config whose sizes have been checked.
void start_rotary(lm::Config& config, double base);

// Slows one pair, or all of them, by a factor.
void slow_pair(lm::Config& config, std::int64_t pair, double factor);
void scale_linearly(lm::Config& config, double factor);

// Both leave alone the pairs that turn `many_turns` times or more within the context that the model
// was first trained on, slow those that turn `few_turns` times or less, and blend those between.
struct Stretch {
  double factor;
  double first_context;
  double few_turns;
  double many_turns;
};
void scale_as_llama3(lm::Config& config, const Stretch& stretch);
// This one also sets the magnitude.
void scale_as_yarn(lm::Config& config, double base, const Stretch& stretch);

}  // namespace reel::internal
