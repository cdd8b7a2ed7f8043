#pragma once

#include <string_view>
#include <vector>

#include "reel/reel.h"

namespace reel::benchmarks {

// A model with its loss and optimizer, and enough random batches that it cannot memorise them.
struct Workload {
  Trainer trainer;
  std::vector<data::Batch> batches;
};

// Throws for an unknown name.
Workload make_workload(std::string_view name, const TrainerOptions& options);

}  // namespace reel::benchmarks
