#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "reel/reel.h"

namespace reel::benchmarks {

// A model with its loss, and enough random batches that it cannot memorise them.
struct Workload {
  nn::Module model;
  std::function<Tensor(const Tensor&)> forward;
  Metric loss;
  std::vector<data::Batch> batches;
};

struct Sizes {
  std::optional<int> width;  // Of the hidden layers of mlp, moe and wide.
  nn::MixtureOfExpertsOptions mixture;
};

// The name is a model and a batch size, such as "moe-64". Throws for any other.
Workload make_workload(const std::string& name, const Sizes& sizes);

}  // namespace reel::benchmarks
