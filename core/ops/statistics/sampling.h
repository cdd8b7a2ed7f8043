#pragma once

#include <cstdint>

#include "reel/core/tensor/generator.h"

// Random whole numbers. Each takes one draw, from the thread's Generator or from the one given.
namespace reel {

// Uniform from `low` up to but not including `high`, which may be 2^40 apart.
Tensor randint(std::int64_t low, std::int64_t high, const Shape& shape, DType dtype = DType::kI32,
               Device device = default_device());
Tensor randint(std::int64_t low, std::int64_t high, const Shape& shape, const Generator& generator,
               DType dtype = DType::kI32, Device device = default_device());

// The i32 numbers below `count`, in a random order.
Tensor randperm(std::int64_t count, Device device = default_device());
Tensor randperm(std::int64_t count, const Generator& generator, Device device = default_device());

// An i32 class for each row of `[..., classes]`, with the probabilities `softmax(logits)`. A row
// with a NaN, or with nothing but -inf, is a kIndex error.
Tensor categorical(const Tensor& logits);
Tensor categorical(const Tensor& logits, const Generator& generator);

// 1 with each element's probability, and otherwise 0, in the dtype of the probabilities. One that
// is not from 0 to 1 is a kIndex error.
Tensor bernoulli(const Tensor& probabilities);
Tensor bernoulli(const Tensor& probabilities, const Generator& generator);

// `count` i32 classes for each row of `[..., classes]`, drawn in proportion to its weights. Without
// replacement no class comes twice. A row with a weight that is negative or not finite, or with too
// few above 0, is a kIndex error.
Tensor multinomial(const Tensor& weights, std::int64_t count, bool replacement = false);
Tensor multinomial(const Tensor& weights, std::int64_t count, bool replacement,
                   const Generator& generator);

}  // namespace reel
