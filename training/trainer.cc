#include "reel/training/trainer.h"

#include "reel/autograd/backward.h"
#include "reel/core/fail.h"
#include "reel/core/ops.h"

namespace reel {

Trainer::Trainer(Function objective, const optim::Optimizer& optimizer,
                 const TrainerOptions& options)
    : compile_(options.compile),
      parameter_(optimizer.parameters().front()),
      step_([objective = std::move(objective), optimizer, limit = options.max_gradient_norm](
                const Tensor& input, const Tensor& target) {
        const Tensor loss = objective(input, target);
        const Gradients gradients = backward(loss, optimizer.parameters());
        optimizer.step(limit > 0 ? clip_by_norm(gradients, limit) : gradients);
        return stop_gradient(loss);
      }),
      compiled_(step_) {
  if (!(options.max_gradient_norm >= 0)) {
    internal::fail(ErrorKind::kInvalidArgument, "Trainer: max_gradient_norm is ",
                   options.max_gradient_norm, ", expected 0 or more");
  }
}

StepResult Trainer::train_step(const Tensor& input, const Tensor& target) const {
  const Device device = parameter_.device();
  if (input.device() != device || target.device() != device)
    return train_step(input.to(device), target.to(device));
  return {compile_ ? compiled_(input, target) : step_(input, target)};
}

StepResult Trainer::train_step(const data::LocalSample& sample) const {
  return train_step(std::span(&sample, 1));
}

StepResult Trainer::train_step(std::span<const data::LocalSample> samples) const {
  if (samples.empty()) internal::fail(ErrorKind::kShape, "train_step: there are no samples");
  return train_step(data::to_input_tensor(samples, Device::cpu()),
                    data::to_target_tensor(samples, Device::cpu()));
}

Graph Trainer::graph() const {
  if (compiled_.misses() == 0) {
    internal::fail(ErrorKind::kTrace,
                   "Trainer: there is no graph until a step has run with .compile = true");
  }
  return compiled_.graph();
}

}  // namespace reel
