#include "reel/training/trainer.h"

#include "reel/autograd/backward.h"
#include "reel/core/assignment_log.h"
#include "reel/core/fail.h"
#include "reel/core/no_grad.h"
#include "reel/core/ops.h"
#include "reel/training/nn/module_state.h"
#include "reel/training/parallel/collectives.h"
#include "reel/training/trainer_state.h"

namespace reel {
namespace internal {
namespace {

void append(std::vector<NamedVariable>& all, const std::string& prefix,
            const std::vector<NamedVariable>& more) {
  for (const auto& [name, variable] : more) all.push_back({prefix + name, variable});
}

}  // namespace

TrainerState::TrainerState(std::function<Tensor(const Tensor&)> model, Metric measure,
                           const optim::Optimizer& updater, TrainerOptions given)
    : forward(std::move(model)),
      loss(std::move(measure)),
      optimizer(updater),
      options(std::move(given)),
      compiled_step([this](const Tensor& input, const Tensor& target, bool updates) {
        return learn(input, target, updates);
      }),
      compiled_forward([this](const Tensor& input) { return forward(input); }) {
  if (!(options.max_gradient_norm >= 0) || options.accumulate < 1) {
    fail(ErrorKind::kInvalidArgument, "Trainer: max_gradient_norm is ", options.max_gradient_norm,
         " and accumulate ", options.accumulate, ", expected at least 0 and 1");
  }
  if (options.accumulate > 1) accumulator.emplace(optimizer.parameters());
  if (options.group.size() == 1) return;

  require_agreement(options.group, "Trainer",
                    {to_text("max_gradient_norm: ", options.max_gradient_norm),
                     to_text("accumulate: ", options.accumulate),
                     to_text("schedule: ", options.schedule != nullptr),
                     to_text("require_finite_gradients: ", options.require_finite_gradients)});
  synchronize(options.group, "Trainer", variables());
  replica_.emplace(options.group, optimizer.parameters(), weights(),
                   std::bind_front(&TrainerState::objective, this), options.compile);
  finish_ = [this](const Tensor& value, Gradients gradients, std::int64_t rows, bool updates) {
    Tensor condition = is_sound(value, gradients);
    apply(std::move(gradients), rows, condition, updates);
    return condition;
  };
  if (options.compile) finish_ = compile(finish_);
}

Tensor TrainerState::objective(const Tensor& input, const Tensor& target) const {
  const Tensor value = loss(forward(input), target);
  return options.penalty ? value + options.penalty(input) : value;
}

Tensor TrainerState::is_sound(const Tensor& value, const Gradients& gradients) const {
  Tensor is_finite = reshape(isfinite(value), {});
  if (options.require_finite_gradients) {
    for (const auto& item : gradients) is_finite = is_finite & all(isfinite(item.gradient));
  }
  return is_finite;
}

void TrainerState::apply(Gradients gradients, std::int64_t rows, const Tensor& condition,
                         bool updates) const {
  if (accumulator) {
    accumulator->add(gradients, rows, condition);
    if (!updates) return;
    gradients = accumulator->take(gradients, condition);
  }
  if (options.max_gradient_norm > 0) gradients = clip_by_norm(gradients, options.max_gradient_norm);
  optimizer.step(gradients, condition);
}

std::pair<Tensor, Tensor> TrainerState::learn(const Tensor& input, const Tensor& target,
                                              bool updates) const {
  Tensor value;
  Tensor condition;
  Gradients gradients;
  {
    // The forward pass may move running statistics before anything is known to be wrong.
    AssignmentLog log;
    value = objective(input, target);
    gradients = backward(value, optimizer.parameters());
    value = stop_gradient(value);
    condition = is_sound(value, gradients);
    log.undo_unless(condition);
  }
  apply(std::move(gradients), row_count(input), condition, updates);
  return {value, condition};
}

TrainerState::Step TrainerState::learn_alone(const Tensor& input, const Tensor& target,
                                             bool updates) const {
  if (const Device here = device(); input.device() != here || target.device() != here)
    return learn_alone(input.to(here), target.to(here), updates);
  auto [value, applied] =
      options.compile ? compiled_step(input, target, updates) : learn(input, target, updates);
  return {{std::move(value), std::move(applied)}, row_count(input)};
}

TrainerState::Step TrainerState::learn_together(const Replica& replica, const Tensor& input,
                                                const Tensor& target, bool updates) const {
  auto [value, gradients, rows, replaced] = replica.differentiate(input, target);
  // Only an accumulation needs the rows, and each count of them has a plan of its own.
  const Tensor applied = finish_(value, std::move(gradients), accumulator ? rows : 0, updates);
  if (!replaced.empty() && !applied.item<bool>()) {
    for (const auto& [variable, before] : replaced) variable.assign(before);
  }
  return {{value, applied}, rows};
}

TrainerState::Step TrainerState::step(const Tensor& input, const Tensor& target, bool must_update) {
  const bool is_traced = is_tracing();
  if (is_traced && (options.schedule || accumulator)) {
    fail(ErrorKind::kTrace, "Trainer: with a schedule or accumulation, steps differ from each ",
         "other, so train_step cannot be part of a compiled function");
  }
  if (options.schedule) optimizer.set_learning_rate_factor(options.schedule(steps));
  const bool updates = must_update || steps_since_update + 1 >= options.accumulate;
  Step done = replica_ ? learn_together(*replica_, input, target, updates)
                       : learn_alone(input, target, updates);
  if (!is_traced) {
    ++steps;
    steps_since_update = updates ? 0 : steps_since_update + 1;
  }
  return done;
}

std::vector<NamedVariable> TrainerState::weights() const {
  std::vector<NamedVariable> all;
  if (options.model) append(all, "model.", options.model->variables());
  // Those that the model has are aliases, and so are saved under its names.
  for (std::size_t i = 0; i < optimizer.parameters().size(); ++i)
    all.push_back({to_text("parameter.", i), optimizer.parameters()[i]});
  return all;
}

std::vector<NamedVariable> TrainerState::variables() const {
  std::vector<NamedVariable> all = weights();
  append(all, "optimizer.", optimizer.variables());
  if (accumulator) append(all, "accumulated.", accumulator->variables());
  return all;
}

}  // namespace internal

namespace {

// What ranks must agree on, in order to score each row once.
std::vector<std::string> facts_of(const data::Loader& batches, const Metrics& metrics) {
  using internal::to_text;
  const data::LoaderOptions& options = batches.options();
  std::vector<std::string> facts = {
      to_text(batches.dataset().size(), " examples in batches of ", options.batch),
      options.shuffle ? to_text("seed ", options.seed, " at epoch ", batches.position().epoch)
                      : "no shuffle"};
  for (const auto& [name, metric] : metrics) facts.push_back("the metric " + name);
  return facts;
}

}  // namespace

void Trainer::start(std::function<Tensor(const Tensor&)> forward, Metric loss,
                    const optim::Optimizer& optimizer, TrainerOptions options) {
  state_ = std::make_shared<internal::TrainerState>(std::move(forward), std::move(loss), optimizer,
                                                    std::move(options));
}

StepResult Trainer::train_step(const Tensor& input, const Tensor& target) const {
  return state_->step(input, target, /*must_update=*/false).result;
}

StepResult Trainer::train_step(const data::LocalSample& sample) const {
  return train_step(std::span(&sample, 1));
}

StepResult Trainer::train_step(std::span<const data::LocalSample> samples) const {
  if (samples.empty() && state_->options.group.size() == 1)
    internal::fail(ErrorKind::kShape, "train_step: there are no samples");
  return train_step(data::to_input_tensor(samples, Device::cpu()),
                    data::to_target_tensor(samples, Device::cpu()));
}

Tensor Trainer::predict(const Tensor& input) const {
  const NoGrad no_grad;
  std::optional<internal::EvalScope> evaluating;
  if (state_->options.model) evaluating.emplace(*state_->options.model);
  const Tensor moved = input.to(state_->device());
  return state_->options.compile ? state_->compiled_forward(moved) : state_->forward(moved);
}

Scores Trainer::evaluate(const data::Loader& batches, const Metrics& metrics) const {
  const NoGrad no_grad;
  Metrics all = metrics;
  all.emplace("loss", std::ref(state_->loss));
  const ProcessGroup& group = state_->options.group;
  if (group.size() > 1) internal::require_agreement(group, "evaluate", facts_of(batches, all));
  std::vector<double> totals(all.size() + 1);  // Of each metric, and then of the rows.
  batches.seek({batches.position().epoch, 0});
  for (std::int64_t i = 0; i < batches.size(); ++i) {
    const auto [input, target] = batches.next(group);
    const auto rows = static_cast<double>(internal::row_count(input));
    if (rows == 0) continue;
    const Tensor output = predict(input);
    const Tensor wanted = target.to(state_->device());
    auto total = totals.begin();
    for (const auto& [name, metric] : all)
      *total++ += rows * internal::read_number(metric(output, wanted));
    *total += rows;
  }
  totals = internal::sum_over(group, totals);
  Scores scores;
  auto total = totals.begin();
  for (const auto& [name, metric] : all) scores[name] = *total++ / totals.back();
  return scores;
}

std::int64_t Trainer::steps() const { return state_->steps; }

Graph Trainer::graph() const {
  if (state_->compiled_step.misses() == 0) {
    internal::fail(
        ErrorKind::kTrace,
        "Trainer: there is no graph until a step has run with .compile = true, in a group of one");
  }
  return state_->compiled_step.graph();
}

}  // namespace reel
