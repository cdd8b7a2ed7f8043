#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "reel/core/tensor/tensor_data.h"
#include "reel/graph/trace/compile.h"
#include "reel/training/divisor.h"
#include "reel/training/optim/accumulator.h"
#include "reel/training/optim/loss_scale.h"
#include "reel/training/parallel/replica.h"
#include "reel/training/trainer/trainer.h"
#include "reel/training/usage.h"

namespace reel::internal {

// `target`, on the device of the first tensor of `output`.
AnyValue beside(const AnyValue& output, const AnyValue& target);

// What stands behind a Trainer. Its compiled functions refer to it, so it stays where it is.
class TrainerState {
 public:
  TrainerState(Forward model, bool is_module, Metric measure, const optim::Optimizer& updater,
               TrainerOptions given);
  TrainerState(const TrainerState&) = delete;
  TrainerState& operator=(const TrainerState&) = delete;

  struct Step {
    BatchScore loss;  // Of all ranks together.
    Tensor applied;
  };

  // With `must_update` it ends an accumulation, however short.
  Step step(const AnyBatch& batch, bool must_update);

  // The loss of a batch in training mode, with all that this changed taken back.
  BatchScore rehearse(const AnyBatch& batch);

  // Finds the Variables and Generators that a step on `batch` would use, and changes nothing.
  void discover_state(const AnyBatch& batch);

  // `Compiled::audit` and `Compiled::refresh`, for the user's functions.
  void audit() const;
  void refresh() const;

  Device device() const { return optimizer.parameters().front().device(); }

  // The factor on the learning rate in the latest step.
  double learning_rate_factor() const;

  // These name each Variable once. First, those that steps have used and that neither the model
  // nor the optimizer has. Then all that the loss reads, and then all that a step reads or writes.
  std::vector<NamedVariable> other_variables();
  std::vector<NamedVariable> weights();
  std::vector<NamedVariable> variables();

  // The Generators of the user's own that steps have drawn from.
  std::vector<Generator> generators();

  Forward forward;
  Metric loss;
  optim::Optimizer optimizer;
  TrainerOptions options;
  std::optional<Accumulator> accumulator;
  UsedRows used_rows;  // Since the last update.
  std::optional<LossScale> loss_scale;
  double plateau_factor = 1;  // On the learning rate, while a fit runs.
  std::int64_t steps = 0;
  std::int64_t steps_since_update = 0;

  // The loss, whether it was applied and its divisor if it has one, and then the rows that a step
  // which did not update looked up.
  using Learnt = std::pair<Tensors, RowLists>;
  Compiled<Learnt(AnyBatch, bool, RowLists)> compiled_step;
  Compiled<AnyValue(AnyValue)> compiled_forward;
  // The latest batch, if its update was told which rows earlier steps had used. A Graph cannot be.
  std::optional<AnyBatch> batch_given_rows;

 private:
  std::vector<NamedVariable> declared_variables() const;
  void check_model_weights(std::span<const Tensor> outputs);
  BatchScore objective(const AnyBatch& batch);

  // Accumulates the gradients or updates with them, if `condition` holds. Returns whether it did.
  // `rows` are those of the whole accumulation, as far as they are known.
  Tensor apply(Gradients gradients, const BatchScore& score, Tensor condition, bool updates,
               const RowLists& rows) const;
  Tensor apply_unscaled(Gradients gradients, const BatchScore& score, Tensor condition,
                        bool updates, const RowLists& rows) const;
  Tensor update(Gradients gradients, const Tensor& condition) const;

  Learnt learn(const AnyBatch& batch, bool updates, const RowLists& earlier);
  Step learn_alone(const AnyBatch& batch, bool updates);
  Step learn_together(const Replica& replica, const AnyBatch& batch, bool updates) const;

  bool forward_is_module_;
  Usage usage_;

  // In a group, a step is the replica's gradients, and then this form of `apply`.
  std::optional<Replica> replica_;
  std::function<Tensor(Gradients gradients, Tensor divisor, bool is_sum, Tensor condition,
                       bool updates)>
      finish_;
};

}  // namespace reel::internal
