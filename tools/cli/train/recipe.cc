#include "reel/tools/cli/train/recipe.h"

#include <algorithm>
#include <cmath>

#include "reel/reel.h"

namespace reel::cli {
namespace {

using internal::divide_up;

// Unless told how long, a run takes enough epochs for this many steps. On tables of a few hundred
// rows, fewer leave the model unfinished and many more overfit it.
constexpr std::int64_t kLeastSteps = 200;
constexpr std::int64_t kLeastEpochs = 5;

// The gradient of fewer rows than this is so noisy that the usual rate keeps the weights from
// settling. The noise grows as the square root of the shortfall, so the rate falls by as much.
constexpr double kRowsForUsualRate = 16;

double default_rate(const RecipeFlags& flags) {
  const double usual = flags.optimizer == "sgd" ? 1e-2 : 1e-3;
  const double rows = static_cast<double>(flags.batch) * flags.accumulate;
  return usual * std::sqrt(std::min(rows / kRowsForUsualRate, 1.0));
}

optim::Optimizer make_optimizer(const RecipeFlags& flags, const std::vector<Variable>& parameters,
                                Settings& settings) {
  const std::string name = settings.note("--optimizer", flags.optimizer);
  const double rate =
      settings.note("--learning-rate", flags.learning_rate.value_or(default_rate(flags)));
  const double decay =
      settings.note("--weight-decay", flags.weight_decay.value_or(name == "adamw" ? 0.01 : 0));
  if (name == "adamw")
    return optim::AdamW(parameters, {.learning_rate = rate, .weight_decay = decay});
  if (name == "adam")
    return optim::Adam(parameters, {.learning_rate = rate, .weight_decay = decay});
  const double momentum =
      settings.note("--momentum", flags.momentum.value_or(name == "sgd" ? 0.9 : 0));
  if (name == "rmsprop") {
    return optim::RMSprop(parameters,
                          {.learning_rate = rate, .weight_decay = decay, .momentum = momentum});
  }
  return optim::SGD(parameters, {.learning_rate = rate,
                                 .momentum = momentum,
                                 .weight_decay = decay,
                                 .nesterov = settings.note("--nesterov", flags.nesterov)});
}

optim::Schedule make_schedule(const RecipeFlags& flags, std::int64_t epochs,
                              std::int64_t steps_per_epoch, Settings& settings) {
  const std::string name = settings.note("--schedule", flags.schedule);
  const std::int64_t warmup = settings.note("--warmup", flags.warmup);
  optim::Schedule decay;
  if (name == "cosine")
    decay = optim::cosine_decay(std::max<std::int64_t>(epochs * steps_per_epoch - warmup, 1));
  if (name == "step") {
    const std::int64_t interval =
        settings.note("--decay-epochs", flags.decay_epochs.value_or(divide_up(epochs, 3)));
    decay = optim::step_decay(interval * steps_per_epoch,
                              settings.note("--decay-factor", flags.decay_factor.value_or(0.1)));
  }
  return warmup > 0 ? optim::warmup(warmup, decay) : decay;
}

}  // namespace

Recipe make_recipe(const RecipeFlags& flags, const Model& model, std::int64_t steps_per_epoch,
                   const ProcessGroup& group, Settings& settings) {
  const std::int64_t epochs =
      flags.epochs.value_or(std::max(kLeastEpochs, divide_up(kLeastSteps, steps_per_epoch)));
  Recipe recipe{epochs,
                make_optimizer(flags, model.module.parameters(), settings),
                {.max_gradient_norm = settings.note("--clip", flags.clip),
                 .accumulate = settings.note("--accumulate", flags.accumulate),
                 .schedule = make_schedule(flags, epochs, steps_per_epoch, settings),
                 .penalty = model.penalty,
                 .model = model.module,
                 .group = group}};
  const std::string optimizer = "--optimizer " + flags.optimizer;
  settings.refuse_unused("--momentum", flags.momentum.has_value(), optimizer);
  settings.refuse_unused("--nesterov", flags.nesterov, optimizer);
  const std::string schedule = "--schedule " + flags.schedule;
  settings.refuse_unused("--decay-epochs", flags.decay_epochs.has_value(), schedule);
  settings.refuse_unused("--decay-factor", flags.decay_factor.has_value(), schedule);
  return recipe;
}

}  // namespace reel::cli
