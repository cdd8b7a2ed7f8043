#pragma once

#include <cstdint>
#include <vector>

#include "reel/training/nn/layers/linear.h"
#include "reel/training/nn/layers/normalization.h"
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
// The result is the weighted sum of the experts' outputs. Where there are many to each one chosen,
// a row passes only through its own. An expert has no effect on a row that did not choose it.
class MixtureOfExperts : public Cloneable<MixtureOfExperts> {
 public:
  MixtureOfExperts(std::int64_t inputs, std::int64_t outputs,
                   const MixtureOfExpertsOptions& options = {});

  Tensor operator()(const Tensor& x) const;

  // The weight of each expert for each row of `x`: zero for those that are not chosen.
  Tensor route(const Tensor& x) const;

  // The Switch Transformer's loss: the number of experts, times the sum over them of the share of
  // choices and the mean weight that each gets. It is 1 where the rows are spread evenly. No loss
  // includes it unless you add it, as TrainerOptions::penalty can.
  Tensor load_balancing_loss(const Tensor& x) const;

 private:
  Tensor by_every_expert(const Tensor& x) const;
  Tensor by_chosen_experts(const Tensor& x) const;

  std::int64_t top_k_;
  Linear router_;
  std::vector<Sequential> experts_;
  // The experts' layers again, by depth and then by expert.
  std::vector<std::vector<Linear>> linears_;
  std::vector<std::vector<LayerNorm>> norms_;
};

}  // namespace reel::nn
