#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "reel/graph/compile.h"
#include "reel/training/optim/accumulator.h"
#include "reel/training/parallel/replica.h"
#include "reel/training/trainer.h"

namespace reel::internal {

// What stands behind a Trainer. Its compiled functions refer to it, so it stays where it is.
struct TrainerState {
  TrainerState(std::function<Tensor(const Tensor&)> model, Metric measure,
               const optim::Optimizer& updater, TrainerOptions given);
  TrainerState(const TrainerState&) = delete;
  TrainerState& operator=(const TrainerState&) = delete;

  struct Step {
    StepResult result;
    std::int64_t rows;  // On all ranks together.
  };

  // With `must_update` it ends an accumulation, however short.
  Step step(const Tensor& input, const Tensor& target, bool must_update);

  Device device() const { return optimizer.parameters().front().device(); }

  // What the forward pass reads, and then all that a step reads or writes.
  std::vector<NamedVariable> weights() const;
  std::vector<NamedVariable> variables() const;

  std::function<Tensor(const Tensor&)> forward;
  Metric loss;
  optim::Optimizer optimizer;
  TrainerOptions options;
  std::optional<Accumulator> accumulator;
  std::int64_t steps = 0;
  std::int64_t steps_since_update = 0;

  Compiled<std::pair<Tensor, Tensor>(Tensor, Tensor, bool)> compiled_step;
  Compiled<Tensor(Tensor)> compiled_forward;

 private:
  Tensor objective(const Tensor& input, const Tensor& target) const;
  Tensor is_sound(const Tensor& value, const Gradients& gradients) const;
  void apply(Gradients gradients, std::int64_t rows, const Tensor& condition, bool updates) const;

  // The loss, and whether it was applied.
  std::pair<Tensor, Tensor> learn(const Tensor& input, const Tensor& target, bool updates) const;
  Step learn_alone(const Tensor& input, const Tensor& target, bool updates) const;
  Step learn_together(const Replica& replica, const Tensor& input, const Tensor& target,
                      bool updates) const;

  // In a group, a step is the replica's gradients, and then this, which says whether it was
  // applied.
  std::optional<Replica> replica_;
  std::function<Tensor(Tensor value, Gradients gradients, std::int64_t rows, bool updates)> finish_;
};

}  // namespace reel::internal
