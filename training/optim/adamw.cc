#include "reel/training/optim/adamw.h"

#include "reel/core/apply.h"
#include "reel/core/primitives.h"

namespace reel::optim {
namespace {

// The slots and settings are declared in the order of internal::AdamWInput.
Tensor update(const Tensor& weight, const Tensor& gradient, std::span<const Variable> slots,
              std::span<const Tensor> settings) {
  internal::SmallVector<Tensor, 10> inputs = {weight};
  inputs.append(slots.begin(), slots.end());
  inputs.append(settings.begin(), settings.end());
  inputs.push_back(gradient);
  const internal::Tensors results = internal::apply_all(internal::kAdamW, inputs);
  for (std::size_t i = 0; i < slots.size(); ++i) slots[i].assign(results[i + 1]);
  return results[0];
}

}  // namespace

AdamW::AdamW(const std::vector<Variable>& parameters, const AdamWOptions& options)
    : Optimizer(parameters, {.name = "AdamW",
                             .settings = {{"learning_rate", options.learning_rate},
                                          {"beta1", options.beta1, /*is_fraction=*/true},
                                          {"beta2", options.beta2, /*is_fraction=*/true},
                                          {"epsilon", options.epsilon},
                                          {"weight_decay", options.weight_decay}},
                             .slots = {{"exp_avg"}, {"exp_avg_sq"}, {"step", /*is_count=*/true}},
                             .update = update}) {}

}  // namespace reel::optim
