#pragma once

#include <cstdint>
#include <vector>

#include "reel/tools/cli/train/models.h"
#include "reel/tools/cli/train/problem.h"
#include "reel/training/trainer/trainer.h"

namespace reel::cli {

// What a model does with the test rows.
struct Observations {
  // For each row, a class or a number in the target's own units.
  std::vector<double> actual;
  std::vector<double> predicted;
  // For each expert of a mixture, the share of the rows that choose it, and its mean weight.
  std::vector<double> expert_shares;
  std::vector<double> expert_weights;
};

// The model must be in eval mode.
Observations observe(const Problem& problem, const Model& model, const Trainer& trainer,
                     const data::Loader& batches);

}  // namespace reel::cli
