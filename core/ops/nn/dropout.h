#pragma once

#include <string_view>

#include "reel/core/tensor/tensor.h"

namespace reel {

// Zeroes each element with probability `rate`, and divides the others by 1 - rate. It takes one
// draw from the thread's Generator, or none if the rate is 0. nn::Dropout also heeds eval().
Tensor dropout(const Tensor& x, double rate);

namespace internal {

// Throws, in the name of `op`, unless the rate is from 0 to 1. Returns it.
double checked_dropout(std::string_view op, double rate);

// What dropout multiplies `x` by, given the position of its draw.
Tensor dropout_factors(const Tensor& position, const Tensor& x, double rate);

}  // namespace internal
}  // namespace reel
