#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <utility>

#include "reel/core/tensor.h"
#include "reel/graph/graph.h"
#include "reel/training/data/local_sample.h"
#include "reel/training/fit.h"
#include "reel/training/nn/module.h"
#include "reel/training/optim/optimizer.h"
#include "reel/training/optim/schedules.h"

namespace reel {
namespace internal {
struct TrainerState;
}  // namespace internal

// How a Trainer makes a step.
struct TrainerOptions {
  // Whether a step runs as one fused plan, or op by op.
  bool compile = true;
  // If above 0, gradients are scaled down to this global norm where they exceed it.
  double max_gradient_norm = 0;
  // How many steps make one update, from the mean of their gradients weighted by their rows.
  int accumulate = 1;
  // Sets the optimizer's learning rate factor before each step.
  optim::Schedule schedule = {};
  // Whether a step is also skipped if any gradient is not finite.
  bool require_finite_gradients = false;
  // A term that training adds to the loss, such as MixtureOfExperts::load_balancing_loss.
  std::function<Tensor(const Tensor& input)> penalty = {};
  // Where `forward` is a function, the module behind it: what evaluation puts in eval mode, and
  // what a checkpoint holds. With neither, a checkpoint holds the optimizer's parameters.
  std::optional<nn::Module> model = {};
  // The processes that train together, from rank 0's weights and optimizer state. Each makes the
  // same calls. `train_step` takes this rank's rows, and `fit` and `evaluate` shard their batches.
  // The loss must be a mean over rows, and may assign only the Variables of `model`.
  ProcessGroup group = {};
};

// What `train_step` gives.
struct StepResult {
  Tensor loss;  // Before the update.
  // A bool. False if the loss was not finite, and then the step changed no weight or statistic.
  Tensor applied;
};

// Runs training steps: the forward pass, the loss, its gradients for the optimizer's parameters,
// and the update. `forward` is a module or any function of the input, and `loss` any function of
// the output and the target. Both follow the rules of `compile`. Batches are moved to the device of
// the parameters. Copies share everything.
class Trainer {
 public:
  template <std::invocable<const Tensor&> Forward>
  Trainer(Forward forward, Metric loss, const optim::Optimizer& optimizer,
          TrainerOptions options = {}) {
    if constexpr (std::derived_from<Forward, nn::Module>) {
      if (!options.model) options.model.emplace(forward);
    }
    start(std::move(forward), std::move(loss), optimizer, std::move(options));
  }

  // One step on a batch, a sample, or several samples.
  StepResult train_step(const Tensor& input, const Tensor& target) const;
  StepResult train_step(const data::LocalSample& sample) const;
  StepResult train_step(std::span<const data::LocalSample> samples) const;

  // Trains on whole epochs of `batches`, from the start of its present one. The last step of each
  // ends an accumulation.
  FitResult fit(const data::Loader& batches, const FitOptions& options = {}) const;

  // The output, in eval mode and without history.
  Tensor predict(const Tensor& input) const;
  // The mean over an epoch of "loss" and of each metric, with batches weighted by their rows.
  Scores evaluate(const data::Loader& batches, const Metrics& metrics = {}) const;

  // How many steps it has made, which is the schedule's next.
  std::int64_t steps() const;

  // The whole of the latest compiled step, from input and target to a StepResult.
  Graph graph() const;

 private:
  void start(std::function<Tensor(const Tensor&)> forward, Metric loss,
             const optim::Optimizer& optimizer, TrainerOptions options);

  std::shared_ptr<internal::TrainerState> state_;
};

}  // namespace reel
