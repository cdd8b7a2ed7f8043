#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "reel/graph/compile.h"
#include "reel/training/optim/accumulator.h"
#include "reel/training/trainer.h"

namespace reel::internal {

inline std::int64_t row_count(const Tensor& input) { return input.rank() > 0 ? input.size(0) : 1; }

// What stands behind a Trainer. Its compiled functions refer to it, so it stays where it is.
struct TrainerState {
  TrainerState(std::function<Tensor(const Tensor&)> model, Metric objective,
               const optim::Optimizer& updater, TrainerOptions given);
  TrainerState(const TrainerState&) = delete;
  TrainerState& operator=(const TrainerState&) = delete;

  // With `must_update` it ends an accumulation, however short.
  StepResult step(const Tensor& input, const Tensor& target, bool must_update);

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
  // The loss, and whether it was applied.
  std::pair<Tensor, Tensor> learn(const Tensor& input, const Tensor& target, bool updates) const;
};

}  // namespace reel::internal
