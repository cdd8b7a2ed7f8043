#pragma once

#include <cstdint>
#include <vector>

#include "reel/training/nn/linear.h"
#include "reel/training/nn/module.h"
#include "reel/training/nn/sequential.h"

namespace reel::nn {

struct MixtureOfExpertsOptions {
  std::int64_t width = 128;
  std::int64_t depth = 3;  // Blocks of Linear, LayerNorm and GELU in each expert.
  std::int64_t experts = 4;
  std::int64_t top_k = 2;
};

// A router gives each expert a softmax weight, of which the `top_k` largest are kept as they are.
// The result is the weighted sum of the experts' outputs.
class MixtureOfExperts : public Cloneable<MixtureOfExperts> {
 public:
  MixtureOfExperts(std::int64_t inputs, std::int64_t outputs,
                   const MixtureOfExpertsOptions& options = {});

  Tensor operator()(const Tensor& x) const;

  // The weight of each expert for each row of `x`: zero for those that are not chosen.
  Tensor route(const Tensor& x) const;

 private:
  std::int64_t top_k_;
  Linear router_;
  std::vector<Sequential> experts_;
};

}  // namespace reel::nn
