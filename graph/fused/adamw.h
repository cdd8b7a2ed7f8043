#pragma once

#include "reel/core/ir/op.h"

// The fused update of Adam and AdamW, which only optimizers and passes make.
namespace reel::internal {

// Both give new values for their first four inputs, or the old ones unless kEnabled. Where
// it is `coupled`, as in plain Adam, the weight decay is added to the gradient.
extern const Op kAdamW;       // (the inputs of AdamWInput, up to kGradient; coupled)
extern const Op kAdamWOuter;  // (all of them; coupled): made by a pass

// The gradient of kAdamWOuter is a column times a row, and is never stored.
struct AdamWInput {
  enum : std::uint8_t {
    kWeight,
    kMean,
    kSquare,
    kStep,
    kEnabled,
    kLearningRate,
    kBeta1,
    kBeta2,
    kEpsilon,
    kWeightDecay,
    kGradient,
    kColumn = kGradient,
    kRow,
  };
};

}  // namespace reel::internal
