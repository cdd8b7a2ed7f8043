#pragma once

#include <concepts>
#include <functional>
#include <span>
#include <utility>

#include "reel/core/tensor.h"
#include "reel/graph/compile.h"
#include "reel/training/data/local_sample.h"
#include "reel/training/optim/optimizer.h"

namespace reel {

struct TrainerOptions {
  // Whether a step runs as one fused plan, or op by op.
  bool compile = true;
  // If above 0, gradients are scaled down to this global norm where they exceed it.
  double max_gradient_norm = 0;
};

struct StepResult {
  Tensor loss;  // Before the update.
};

// Runs training steps: the forward pass, the loss, its gradients for the optimizer's parameters,
// and the update. `forward` is a module or any function of the input, and `loss` any function of
// the output and the target. Both follow the rules of `compile`.
class Trainer {
 public:
  // The default type lets an overloaded function be passed by name.
  template <std::invocable<const Tensor&> Forward,
            std::invocable<const Tensor&, const Tensor&> Loss = Tensor (*)(const Tensor&,
                                                                           const Tensor&)>
  Trainer(Forward forward, Loss loss, const optim::Optimizer& optimizer,
          const TrainerOptions& options = {})
      : Trainer([forward = std::move(forward), loss = std::move(loss)](
                    const Tensor& input,
                    const Tensor& target) mutable { return loss(forward(input), target); },
                optimizer, options) {}

  // The batch is moved to the device of the parameters.
  StepResult train_step(const Tensor& input, const Tensor& target) const;
  StepResult train_step(const data::LocalSample& sample) const;
  StepResult train_step(std::span<const data::LocalSample> samples) const;

  // The whole of the latest compiled step, from input and target to loss.
  Graph graph() const;

 private:
  using Function = std::function<Tensor(const Tensor&, const Tensor&)>;

  Trainer(Function objective, const optim::Optimizer& optimizer, const TrainerOptions& options);

  bool compile_;
  Variable parameter_;  // Says where the model is.
  Function step_;
  Compiled<Tensor(const Tensor&, const Tensor&)> compiled_;
};

}  // namespace reel
