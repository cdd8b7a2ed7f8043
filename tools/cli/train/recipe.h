#pragma once

#include <cstdint>

#include "reel/tools/cli/common/flags.h"
#include "reel/tools/cli/report/settings.h"
#include "reel/tools/cli/train/models.h"
#include "reel/training/trainer/trainer.h"

namespace reel::cli {

// How a model is trained.
struct Recipe {
  std::int64_t epochs;
  optim::Optimizer optimizer;
  TrainerOptions options;
};

Recipe make_recipe(const RecipeFlags& flags, const Model& model, std::int64_t steps_per_epoch,
                   const ProcessGroup& group, Settings& settings);

}  // namespace reel::cli
