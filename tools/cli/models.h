#pragma once

#include <functional>
#include <string>

#include "reel/training/nn/module.h"
#include "tools/cli/flags.h"
#include "tools/cli/problem.h"
#include "tools/cli/settings.h"

namespace reel::cli {

// Each function takes a batch of the problem's inputs.
struct Model {
  using Function = std::function<Tensor(const Tensor& input)>;

  nn::Module module;
  std::string layers;  // As it prints.
  Function forward;
  // Only a mixture of experts has these, and the first only if it was asked for.
  Function penalty;
  Function route;
};

// Draws its weights, on the default device.
Model make_model(const ModelFlags& flags, const Problem& problem, Settings& settings);

}  // namespace reel::cli
