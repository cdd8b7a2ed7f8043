#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <utility>

#include "reel/core/tensor/tensor.h"
#include "reel/graph/graph.h"
#include "reel/training/data/local_sample.h"
#include "reel/training/nn/module.h"
#include "reel/training/optim/moving_average.h"
#include "reel/training/optim/optimizer.h"
#include "reel/training/optim/schedules.h"
#include "reel/training/trainer/fit.h"

namespace reel {
namespace internal {
class TrainerState;
using Forward = OfAnyValues<AnyValue, Tensor>;
}  // namespace internal

// How a Trainer makes a step.
struct TrainerOptions {
  // Whether a step runs as one fused plan, or op by op.
  bool compile = true;
  // If above 0, gradients are scaled down to this global norm where they exceed it.
  double max_gradient_norm = 0;
  // How many steps make one update, which is the one that their rows would give as one batch.
  int accumulate = 1;
  // Each step's factor on the learning rate. The optimizer does not keep it.
  optim::Schedule schedule = {};
  // Whether the gradients are checked as `Optimizer::step` checks them. Without that only the loss
  // is, and a weight can be updated before the other gradients exist, which saves their memory.
  bool require_finite_gradients = true;
  // A function of the input that training adds to the loss, such as
  // MixtureOfExperts::load_balancing_loss.
  internal::OfAnyValues<Tensor, Tensor> penalty = {};
  // Where `forward` is a function, the module behind it, whose names a checkpoint then uses.
  std::optional<nn::Module> model = {};
  // The processes that train together, from rank 0's weights and optimizer state. Each makes the
  // same calls. `train_step` takes this rank's rows, and `fit` and `evaluate` shard their batches.
  // The forward pass may assign only the Variables of `model`.
  ProcessGroup group = {};
  // Mixed precision: kBF16 or kF16 has the products, convolutions and attention of `forward`, and
  // of its gradients, round their f32 operands to that type. Weights and all else stay f32. With
  // kF16 the loss is scaled, by a factor that the first steps may be skipped to find.
  DType precision = DType::kF32;
  // Follows the weights after each update, and is part of the checkpoint.
  std::optional<optim::MovingAverage> average = {};
};

// What `train_step` gives.
struct StepResult {
  Tensor loss;  // Before the update.
  // A bool. It is false if the loss, a gradient or a running statistic was not finite, and then
  // this batch has changed no Variable.
  Tensor applied;
};

// Runs training steps: the forward pass, the loss, its gradients for the optimizer's parameters,
// and the update. `forward` is a module or any function of the input, and `loss` any function of
// the output and the target. Both follow the rules of `compile`. Batches are moved to the device of
// the parameters. Copies share everything.
//
// An input, an output and a target may each be anything that `compile` takes, such as a struct of
// tensors. A `forward` with several parameters takes a std::tuple of them.
class Trainer {
 public:
  template <std::convertible_to<internal::Forward> Forward>
  Trainer(Forward forward, Metric loss, const optim::Optimizer& optimizer,
          TrainerOptions options = {}) {
    constexpr bool kIsModule = std::derived_from<Forward, nn::Module>;
    if constexpr (kIsModule) {
      if (!options.model) options.model.emplace(forward);
    }
    start(std::move(forward), kIsModule, std::move(loss), optimizer, std::move(options));
  }

  // One step on a batch, a sample, or several samples.
  template <typename Input = Tensor, typename Target = Tensor>
  StepResult train_step(const Input& input, const Target& target) const {
    return step({internal::AnyValue::of(input), internal::AnyValue::of(target)});
  }
  StepResult train_step(const data::LocalSample& sample) const;
  StepResult train_step(std::span<const data::LocalSample> samples) const;

  // Trains on whole epochs of `batches`, from the start of its present one. The last step of each
  // ends an accumulation.
  FitResult fit(const data::Loader& batches, const FitOptions& options = {}) const;

  // The output, without history, and with every module in eval mode on this thread alone. Many
  // threads may call it at once, while none trains. Name the type of one that is no tensor.
  template <typename Output = Tensor, typename Input = Tensor>
  Output predict(const Input& input) const {
    return output_for(internal::AnyValue::of(input)).template as<Output>("Trainer: predict<>()");
  }
  // "loss" and each metric, as the examples of the loader's first epoch would give them in one
  // batch. It moves neither the loader nor the thread's Generator.
  Scores evaluate(const data::Loader& batches, const Metrics& metrics = {}) const;

  // How many steps it has made, which is the schedule's next.
  std::int64_t steps() const;

  // The whole of the latest compiled step, from the tensors of input and target to a StepResult.
  Graph graph() const;

 private:
  StepResult step(const internal::AnyBatch& batch) const;
  internal::AnyValue output_for(const internal::AnyValue& input) const;
  void start(internal::Forward forward, bool is_module, Metric loss,
             const optim::Optimizer& optimizer, TrainerOptions options);

  std::shared_ptr<internal::TrainerState> state_;
};

}  // namespace reel
