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
  bool uses_sgd = false;  // In place of AdamW.

  optim::Optimizer make_optimizer() const;
};

struct Sizes {
  std::optional<int> width;  // Of any model but cnn and gpt.
  nn::MixtureOfExpertsOptions mixture;
};

// The name is a model, a batch size and perhaps a width, such as "moe-64" or "resnet-16-32". Throws
// for any other.
Workload make_workload(const std::string& name, const Sizes& sizes);

}  // namespace reel::benchmarks
