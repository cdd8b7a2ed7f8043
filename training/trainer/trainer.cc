#include "reel/training/trainer/trainer.h"

#include "reel/core/base/fail.h"
#include "reel/core/dispatch/no_grad.h"
#include "reel/core/ir/function.h"
#include "reel/core/tensor/flag.h"
#include "reel/training/parallel/collectives.h"
#include "reel/training/parallel/shard.h"
#include "reel/training/trainer/trainer_state.h"

namespace reel {
namespace {

using namespace internal;

// Evaluation has a stretch of the seed's draws to itself, which neither training nor a Loader
// reaches.
constexpr std::uint64_t kFirstEvaluationDraw = std::uint64_t{1} << 62;

using Measures = std::map<std::string, const Metric*>;

// What ranks must agree on, in order to score each row once.
std::vector<std::string> facts_of(const data::Loader& batches, const Measures& metrics) {
  const data::LoaderOptions& options = batches.options();
  std::vector<std::string> facts = {
      to_text(batches.examples(), " examples in batches of ", options.batch),
      options.shuffle ? to_text("seed ", options.seed) : "no shuffle"};
  for (const auto& [name, metric] : metrics) facts.push_back("the metric " + name);
  return facts;
}

ScoreTotal total_over(const ProcessGroup& group, const ScoreTotal& mine) {
  const std::vector<double> all = sum_over(group, {mine.weighted, mine.weight, mine.sums});
  return {all[0], all[1], all[2]};
}

}  // namespace

void Trainer::start(Forward forward, bool is_module, Metric loss, const optim::Optimizer& optimizer,
                    TrainerOptions options) {
  state_ = std::make_shared<TrainerState>(std::move(forward), is_module, std::move(loss), optimizer,
                                          std::move(options));
}

StepResult Trainer::step(const AnyBatch& batch) const {
  TrainerState::Step done = state_->step(batch, /*must_update=*/false);
  return {std::move(done.loss.value), std::move(done.applied)};
}

StepResult Trainer::train_step(const data::LocalSample& sample) const {
  return train_step(std::span(&sample, 1));
}

StepResult Trainer::train_step(std::span<const data::LocalSample> samples) const {
  if (samples.empty() && state_->options.group.size() == 1)
    fail(ErrorKind::kShape, "train_step: there are no samples");
  return train_step(data::to_input_tensor(samples, Device::cpu()),
                    data::to_target_tensor(samples, Device::cpu()));
}

AnyValue Trainer::output_for(const AnyValue& input) const {
  const NoGrad no_grad;
  const EvalMode evaluating;
  const AnyValue moved = input.to(state_->device());
  return state_->options.compile ? state_->compiled_forward(moved) : state_->forward.call(moved);
}

Scores Trainer::evaluate(const data::Loader& batches, const Metrics& metrics) const {
  const NoGrad no_grad;
  Measures all;
  for (const auto& [name, metric] : metrics) all.emplace(name, &metric);
  all.emplace("loss", &state_->loss);
  const ProcessGroup& group = state_->options.group;
  if (group.size() > 1) require_agreement(group, "evaluate", facts_of(batches, all));
  state_->compiled_forward.refresh();

  const data::Loader own = batches.clone();
  own.seek({});
  const ShardDraws draws(Shard(group), default_generator().seed(), kFirstEvaluationDraw);
  std::map<std::string, ScoreTotal> totals;
  for (std::int64_t i = 0; i < own.size(); ++i) {
    const AnyBatch batch = own.next_any(group);
    const std::int64_t rows = batch.rows();
    if (rows == 0) continue;
    const AnyValue output = output_for(batch.input);
    const AnyValue target = beside(output, batch.target);
    const EvalMode evaluating;
    for (const auto& named : all) {
      totals[named.first].add(
          score_batch(rows, [&] { return named.second->call(output, target); }));
    }
  }
  Scores scores;
  for (const auto& [name, metric] : all) scores[name] = total_over(group, totals[name]).result();
  return scores;
}

std::int64_t Trainer::steps() const { return state_->steps; }

Graph Trainer::graph() const {
  if (state_->compiled_step.misses() == 0) {
    fail(ErrorKind::kTrace,
         "Trainer: there is no graph until a step has run with .compile = true, in a group of one");
  }
  if (const std::optional<AnyBatch>& batch = state_->batch_given_rows)
    state_->compiled_step.prepare(*batch, /*updates=*/true, {});
  Function step = data_of(state_->compiled_step.graph());
  // Further outputs, such as the loss's divisor, are for the Trainer alone.
  step.outputs.resize(2);
  prune(step);
  return make_graph(std::move(step));
}

}  // namespace reel
