#pragma once

#include <functional>
#include <string>

#include "reel/tools/cli/common/flags.h"
#include "reel/tools/cli/report/settings.h"
#include "reel/tools/cli/train/problem.h"
#include "reel/training/nn/module.h"

namespace reel::cli {

// Each function takes a batch of the problem's inputs.
struct Model {
  using Function = std::function<Tensor(const Tensor& input)>;

  nn::Module module;
  std::string layers;  // As it prints.
  Function forward;
  // Only a mixture of experts has these, and the first only with load balancing.
  Function penalty;
  Function route;
};

// The usual weight of load balancing, without which a router soon sends every row to the same
// experts.
inline constexpr double kLoadBalancing = 0.02;

// Draws the model's weights, on the default device. A mixture gets `load_balancing` unless the
// flags say otherwise.
Model make_model(ModelFlags flags, const Problem& problem, double load_balancing,
                 Settings& settings);

}  // namespace reel::cli
