#pragma once

#include <cstdint>

#include "reel/core/tensor/variable.h"

// Each assigns new random values to a weight laid out `[out, in, kernel...]`, as PyTorch's function
// of the same name does.
namespace reel::nn::init {

// With a variance of gain² * 2 / (fan in + fan out).
void xavier_uniform(const Variable& weight, double gain = 1);
void xavier_normal(const Variable& weight, double gain = 1);

// Which of `fans(weight.shape())` counts.
enum class Fan : std::uint8_t { kIn, kOut };

// For the two below.
struct KaimingOptions {
  double negative_slope = 0;  // That of the leaky ReLU which follows: 1 if nothing does.
  Fan fan = Fan::kIn;
};

// With a variance of 2 / ((1 + negative_slope²) * fan).
void kaiming_uniform(const Variable& weight, const KaimingOptions& options = {});
void kaiming_normal(const Variable& weight, const KaimingOptions& options = {});

}  // namespace reel::nn::init
