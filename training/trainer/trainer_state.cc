#include "reel/training/trainer/trainer_state.h"

#include <algorithm>
#include <map>

#include <absl/cleanup/cleanup.h>
#include <absl/container/flat_hash_set.h>

#include "reel/autograd/backward.h"
#include "reel/autograd/path.h"
#include "reel/core/base/fail.h"
#include "reel/core/base/map_each.h"
#include "reel/core/dispatch/context.h"
#include "reel/core/ops.h"
#include "reel/core/tensor/variable_state.h"
#include "reel/graph/trace/tracer.h"
#include "reel/training/optim/optimizer_state.h"
#include "reel/training/parallel/collectives.h"
#include "reel/training/parallel/shard.h"
#include "reel/training/state.h"
#include "reel/training/undoing.h"

namespace reel::internal {
namespace {

void append(std::vector<NamedVariable>& all, const std::string& prefix,
            const std::vector<NamedVariable>& more) {
  for (const auto& [name, variable] : more) all.push_back({prefix + name, variable});
}

absl::flat_hash_set<const Origin*> identities_of(const std::vector<NamedVariable>& variables) {
  absl::flat_hash_set<const Origin*> identities;
  for (const auto& [name, variable] : variables) identities.insert(&state_of(variable));
  return identities;
}

Tensor is_finite(const Tensor& loss) { return reshape(isfinite(loss), {}); }

}  // namespace

AnyValue beside(const AnyValue& output, const AnyValue& target) {
  const auto& tensors = output.leaves.tensors;
  return tensors.empty() ? target : target.to(tensors[0].device());
}

TrainerState::TrainerState(Forward model, bool is_module, Metric measure,
                           const optim::Optimizer& updater, TrainerOptions given)
    : forward(std::move(model)),
      loss(std::move(measure)),
      optimizer(updater),
      options(std::move(given)),
      compiled_step(std::bind_front(&TrainerState::learn, this)),
      compiled_forward([this](const AnyValue& input) { return forward.call(input); }),
      forward_is_module_(is_module) {
  if (!(options.max_gradient_norm >= 0) || options.accumulate < 1) {
    fail(ErrorKind::kInvalidArgument, "Trainer: max_gradient_norm is ", options.max_gradient_norm,
         " and accumulate ", options.accumulate, ", expected at least 0 and 1");
  }
  if (options.precision != DType::kF32 && !is_half(options.precision)) {
    fail(ErrorKind::kInvalidArgument, "Trainer: the precision is ", options.precision,
         ", expected f32, bf16 or f16");
  }
  if (options.precision == DType::kF16) {
    if (!options.require_finite_gradients)
      fail(ErrorKind::kInvalidArgument,
           "Trainer: a precision of f16 needs require_finite_gradients");
    loss_scale.emplace(optimizer.parameters().front());
  }
  if (options.accumulate > 1) accumulator.emplace(optimizer.parameters());
  if (options.group.size() == 1) return;

  require_agreement(
      options.group, "Trainer",
      {to_text("max_gradient_norm: ", options.max_gradient_norm),
       to_text("accumulate: ", options.accumulate), to_text("precision: ", options.precision),
       to_text("schedule: ", options.schedule != nullptr),
       to_text("require_finite_gradients: ", options.require_finite_gradients)});
  synchronize(options.group, "Trainer", variables());
  replica_.emplace(options.group, optimizer.parameters(), weights(),
                   std::bind_front(&TrainerState::objective, this), options.compile);
  finish_ = [this](Gradients gradients, const Tensor& divisor, bool is_sum, Tensor condition,
                   bool updates) {
    return apply(std::move(gradients), {.divisor = divisor, .is_sum = is_sum}, std::move(condition),
                 updates, {});
  };
  if (options.compile) finish_ = compile(finish_, {.audit = Audit::kNever});
}

// A weight that a module computes with, and that nothing lists, would be neither trained nor saved.
void TrainerState::check_model_weights(std::span<const Tensor> outputs) {
  if (usage_.model_weights.empty()) return;
  const auto declared = identities_of(declared_variables());
  absl::flat_hash_set<const Origin*> unlisted;
  for (const Variable& weight : usage_.model_weights) {
    if (!declared.contains(&state_of(weight))) unlisted.insert(&state_of(weight));
  }
  if (!unlisted.empty()) {
    const Path search(outputs, [&](const Origin& origin) {
      if (!unlisted.contains(&origin)) return false;
      const auto& weight = static_cast<const VariableState&>(origin);
      fail(ErrorKind::kInvalidArgument, "Trainer: the model computes with Variable \"", weight.name,
           "\" of shape ", weight.shape, ", which is not registered in it, as when a lambda ",
           "captures a module; register it, give it to the optimizer, or freeze it");
    });
  }
  usage_.model_weights.clear();
}

BatchScore TrainerState::objective(const AnyBatch& batch) {
  usage_.forget_temporaries();
  const Usage::Scope noting(usage_);
  const AnyValue output = [&] {
    std::optional<Usage::InModel> in_model;
    if (forward_is_module_) in_model.emplace();
    const PrecisionScope precision(options.precision);
    return forward.call(batch.input);
  }();
  check_model_weights(output.leaves.tensors);
  BatchScore score =
      score_batch(batch.rows(), [&] { return loss.call(output, beside(output, batch.target)); });
  if (options.penalty) {
    if (score.is_sum && (accumulator || replica_)) {
      fail(ErrorKind::kInvalidArgument, "Trainer: a loss that is a sum would count the penalty ",
           "once for each part of a batch; with accumulation or a group, use a mean");
    }
    score.value = score.value + options.penalty.call(batch.input).to(score.value.device());
  }
  // What only the loss computes with, such as a discriminator, need not train.
  usage_.model_weights.clear();
  if (loss_scale) score.value = loss_scale->scaled(score.value);
  return score;
}

Tensor TrainerState::update(Gradients gradients, const Tensor& condition) const {
  if (options.max_gradient_norm > 0) gradients = clip_by_norm(gradients, options.max_gradient_norm);
  Tensor applied = condition;
  if (options.require_finite_gradients) {
    applied = optimizer.step(gradients, condition);
  } else {
    state_of(optimizer).update(gradients, condition);
  }
  if (options.average) options.average->update(applied);
  return applied;
}

Tensor TrainerState::apply(Gradients gradients, const BatchScore& score, Tensor condition,
                           bool updates, const RowLists& rows) const {
  condition = condition.to(device());
  if (!loss_scale)
    return apply_unscaled(std::move(gradients), score, std::move(condition), updates, rows);
  Tensor applied = apply_unscaled(loss_scale->unscaled(gradients), score, condition, updates, rows);
  loss_scale->follow(condition, applied);
  return applied;
}

Tensor TrainerState::apply_unscaled(Gradients gradients, const BatchScore& score, Tensor condition,
                                    bool updates, const RowLists& rows) const {
  if (!accumulator) return update(std::move(gradients), condition);

  // Each batch is checked by itself, so that a bad one does not cost the others their update.
  if (options.require_finite_gradients && options.max_gradient_norm == 0) {
    condition = state_of(optimizer).and_can_take(condition, gradients);
  } else if (options.require_finite_gradients) {
    for (const auto& item : gradients)
      if (item.gradient.size() > 0)
        condition = condition & isfinite(max(abs(item.gradient))).to(condition.device());
  }
  const Variable& divisor = accumulator->divisor();
  accumulator->add(gradients, score.weight(divisor.dtype(), divisor.device()), condition);
  if (!updates) return condition;
  const Tensor has_any = accumulator->has_any();
  return condition & update(accumulator->take(gradients, score.is_sum, rows), has_any);
}

TrainerState::Learnt TrainerState::learn(const AnyBatch& batch, bool updates,
                                         const RowLists& earlier) {
  // The forward pass may move running statistics before anything is known to be wrong.
  AssignmentLog log;
  BatchScore score = objective(batch);
  Gradients gradients = backward(score.value, optimizer.parameters());
  // Only a plan can skip rows.
  RowLists rows = accumulator && is_tracing() ? rows_looked_up(score.value, optimizer) : RowLists();
  score.value = stop_gradient(score.value);
  const AssignmentLog::Entries& assigned = log.stop();
  const Tensor applied =
      apply(std::move(gradients), score, and_still_finite(is_finite(score.value), assigned),
            updates, in_both(earlier, rows));
  undo_unless(assigned, applied);
  Tensors results = {score.value, applied};
  if (score.divisor.defined()) results.push_back(score.divisor);
  return {results, updates ? RowLists() : rows};
}

TrainerState::Step TrainerState::learn_alone(const AnyBatch& batch, bool updates) {
  if (const Device here = device(); !batch.is_on(here)) return learn_alone(batch.to(here), updates);
  const RowLists earlier = updates ? used_rows.of_all_steps(steps_since_update) : RowLists();
  auto [results, rows] =
      options.compile ? compiled_step(batch, updates, earlier) : learn(batch, updates, earlier);
  batch_given_rows.reset();
  if (!earlier.first.empty()) batch_given_rows = batch;
  updates ? used_rows.clear() : used_rows.add_step(rows);
  results.resize(3);
  return {{std::move(results[0]), batch.rows(), std::move(results[2])}, std::move(results[1])};
}

TrainerState::Step TrainerState::learn_together(const Replica& replica, const AnyBatch& batch,
                                                bool updates) const {
  auto [score, gradients, replaced] = replica.differentiate(batch);
  const Tensor applied = finish_(std::move(gradients), score.divisor, score.is_sum,
                                 and_still_finite(is_finite(score.value), replaced), updates);
  if (!replaced.empty() && !applied.item<bool>()) undo(replaced);
  return {score, applied};
}

TrainerState::Step TrainerState::step(const AnyBatch& batch, bool must_update) {
  const bool is_traced = is_tracing();
  if (is_traced && (options.schedule || accumulator)) {
    fail(ErrorKind::kTrace, "Trainer: with a schedule or accumulation, steps differ from each ",
         "other, so train_step cannot be part of a compiled function");
  }
  // The factors of a schedule and a plateau last for this step, so that the optimizer never keeps
  // them for another run.
  const Variable& factor = state_of(optimizer).factor;
  const absl::Cleanup restore = [&, own = state_of(factor).value()] {
    if (options.schedule || plateau_factor != 1) state_of(factor).hold(own);
  };
  if (options.schedule) optimizer.set_learning_rate_factor(options.schedule(steps));
  if (plateau_factor != 1) factor.assign(factor * plateau_factor);

  const bool updates = must_update || steps_since_update + 1 >= options.accumulate;
  Step done = replica_ ? learn_together(*replica_, batch, updates) : learn_alone(batch, updates);
  if (!is_traced) {
    ++steps;
    steps_since_update = updates ? 0 : steps_since_update + 1;
  }
  return done;
}

BatchScore TrainerState::rehearse(const AnyBatch& batch) {
  Usage used;
  const Usage::Scope noting(used);
  const ShardDraws draws({}, default_generator().seed(), default_generator().position());
  AssignmentLog log;
  BatchScore score = objective(batch.to(device()));
  undo(log.stop());
  for (const auto& [generator, position] : used.generators())
    generator.reset(generator.seed(), position);
  return score;
}

void TrainerState::discover_state(const AnyBatch& batch) {
  if (!options.compile) {
    rehearse(batch);
    return;
  }
  const auto use = [this](const Leaves& in) {
    objective(assemble<AnyBatch>(in));
    return Leaves();
  };
  const Leaves arguments = leaves_of(batch);
  trace_function(use, arguments, map_each(arguments.tensors, [&](const Tensor& tensor) {
                   return ArgumentType{type_of(tensor), device()};
                 }));
}

void TrainerState::audit() const {
  compiled_step.audit();
  if (replica_) replica_->compiled().audit();
}

void TrainerState::refresh() const {
  compiled_step.refresh();
  compiled_forward.refresh();
  if (replica_) replica_->compiled().refresh();
}

double TrainerState::learning_rate_factor() const {
  return plateau_factor * (options.schedule && steps > 0 ? options.schedule(steps - 1)
                                                         : optimizer.learning_rate_factor());
}

std::vector<NamedVariable> TrainerState::declared_variables() const {
  std::vector<NamedVariable> all;
  if (options.model) append(all, "model.", options.model->variables());
  // Those that the model has are aliases, and so are saved under its names.
  for (std::size_t i = 0; i < optimizer.parameters().size(); ++i)
    all.push_back({to_text("parameter.", i), optimizer.parameters()[i]});
  if (options.average) append(all, "average.", options.average->variables());
  if (loss_scale) append(all, "loss_scale.", loss_scale->variables());
  return without_aliases(std::move(all));
}

std::vector<NamedVariable> TrainerState::other_variables() {
  usage_.forget_temporaries();
  const auto declared = identities_of(declared_variables());
  std::map<std::string, int> namesakes;
  std::vector<NamedVariable> others;
  for (const Variable& variable : usage_.variables()) {
    if (declared.contains(&state_of(variable))) continue;
    const std::string& name = variable.name();
    others.push_back({to_text("other.", namesakes[name]++, '.', name), variable});
  }
  return others;
}

std::vector<NamedVariable> TrainerState::weights() {
  std::vector<NamedVariable> all = declared_variables();
  append(all, "", other_variables());
  std::erase_if(all, [](const NamedVariable& named) {
    return state_of(named.variable).is_stored && !named.variable.trainable();
  });
  return all;
}

std::vector<NamedVariable> TrainerState::variables() {
  std::vector<NamedVariable> all = weights();
  append(all, "optimizer.", optimizer.variables());
  if (accumulator) append(all, "accumulated.", accumulator->variables());
  return without_aliases(std::move(all));
}

std::vector<Generator> TrainerState::generators() {
  usage_.forget_temporaries();
  return map_each(usage_.generators(), &Usage::Source::generator);
}

}  // namespace reel::internal
