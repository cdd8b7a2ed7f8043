// Trainer::fit: the loop over epochs and steps.

#include "reel/training/trainer/fit.h"

#include <bit>
#include <chrono>
#include <cmath>
#include <limits>

#include <absl/cleanup/cleanup.h>

#include "reel/core/base/files/file.h"
#include "reel/core/ops.h"
#include "reel/training/parallel/collectives.h"
#include "reel/training/state.h"
#include "reel/training/trainer/checkpoint.h"
#include "reel/training/trainer/progress.h"
#include "reel/training/trainer/tensorboard.h"

namespace reel {
namespace {

using namespace internal;
using Clock = std::chrono::steady_clock;

// A checkpoint holds the whole history, so one after every epoch would take time that is quadratic
// in the epochs. After short epochs it waits until the history has grown by one part in so many.
constexpr std::int64_t kEpochsToAnUnsavedOne = 64;
constexpr double kShortSeconds = 1;

void check(const FitOptions& options) {
  const auto require = [](bool holds, const char* rule) {
    if (!holds) fail(ErrorKind::kInvalidArgument, "fit: ", rule);
  };
  require(options.epochs >= 0 && options.patience >= 0 && options.checkpoint_seconds >= 0 &&
              options.min_improvement >= 0,
          "epochs, patience, min_improvement and checkpoint_seconds must be 0 or more");
  require(options.test || options.validation || (options.patience == 0 && options.metrics.empty()),
          "metrics and early stopping need a test or a validation loader");
  require(!options.resume || !options.checkpoint.empty(), "resume needs a checkpoint path");
  require(options.tensorboard_steps >= 1, "tensorboard_steps must be 1 or more");
}

std::int64_t count_not_finite(const Variable& variable) {
  return is_inexact(variable.dtype()) ? sum(!isfinite(variable.value())).item<std::int32_t>() : 0;
}

void plot_epoch(TensorBoardWriter& board, const EpochRecord& record) {
  for (const auto& [name, score] : record.scores) board.add_scalar(name, score, record.steps);
  board.add_scalar("learning_rate", record.learning_rate, record.steps);
  board.flush();
}

class Fitting {
 public:
  Fitting(const Trainer& trainer, TrainerState& state, const data::Loader& batches,
          const FitOptions& options)
      : trainer_(trainer), state_(state), batches_(batches), options_(options) {
    if (options.progress && group_.rank() == 0) display_.emplace(options.epochs, batches.size());
    if (options.plateau) plateau_.emplace(*options.plateau);
  }

  FitResult run() && {
    const absl::Cleanup ends_plateau = [&] { state_.plateau_factor = 1; };
    if (group_.size() > 1) require_agreement(group_, "fit", facts());
    start();
    while (has_more()) {
      const bool ends_epoch = step();
      if (ends_epoch) end_epoch();
      const bool is_due = is_checkpoint_due(ends_epoch);
      if (is_due) save();
      event_.stop = holds_anywhere(group_, event_.stop);
      if (event_.stop && !is_due) save();
    }
    if (group_.size() > 1) require_same_weights(group_, "fit", state_.optimizer.parameters());
    result_.stopped_by_callback = event_.stop;
    result_.stopped_early = is_stale() && std::ssize(result_.history) < options_.epochs;
    if (options_.patience == 0) result_.best_epoch.reset();
    if (result_.best_epoch && !event_.stop) restore_best();
    return std::move(result_);
  }

 private:
  FitParts parts() { return {state_, batches_, options_.settings, progress_}; }

  void start() {
    const std::filesystem::path& path = options_.checkpoint;
    const bool exists = has_checkpoint(group_, path);
    if (exists && options_.resume) {
      load_checkpoint(parts(), path);
      result_.resumed_from_step = result_.steps;
    } else if (exists && !options_.overwrite) {
      fail_file(path, "it exists already; carry it on (.resume), replace it (.overwrite), or ",
                "choose another checkpoint");
    } else {
      batches_.seek({batches_.position().epoch, 0});
    }
    // An epoch that was best by another loader's loss cannot be compared with those to come.
    if (options_.patience > 0 && result_.best_epoch &&
        !result_.history[*result_.best_epoch - 1].scores.contains(watched_)) {
      result_.best_epoch.reset();
      progress_.unwatched_epochs = std::ssize(result_.history);
    }
    // A plateau's state follows from the losses so far, so a checkpoint need not hold it.
    for (const EpochRecord& record : result_.history) follow_plateau(record);
    if (!options_.tensorboard.empty() && group_.rank() == 0)
      board_.emplace(options_.tensorboard, result_.steps + 1);
    state_.refresh();
    if (!saves() || !has_more()) return;
    check_writable(folder_of(path));
    check_replaceable(path);
    for (const NamedVariable& named : state_.variables())
      not_finite_at_start_.emplace_back(named, count_not_finite(named.variable));
  }

  // What ranks must agree on, in order to make the same steps.
  std::vector<std::string> facts() {
    std::vector<std::string> all = {to_text("epochs: ", options_.epochs),
                                    to_text("patience: ", options_.patience),
                                    to_text("min_improvement: ", options_.min_improvement),
                                    to_text("plateau: ", options_.plateau.has_value()),
                                    to_text("resume: ", options_.resume),
                                    to_text("overwrite: ", options_.overwrite),
                                    to_text("test: ", options_.test.has_value()),
                                    to_text("validation: ", options_.validation.has_value()),
                                    to_text("the loader's epoch: ", batches_.position().epoch)};
    for (const auto& [name, value] : settings_of(parts()))
      all.push_back(to_text(name, ": ", value));
    return all;
  }

  void call(const FitCallback& callback) {
    if (callback) callback(event_);
  }

  void follow_plateau(const EpochRecord& record) {
    const auto loss =
        record.scores.find(options_.validation || options_.test ? watched_ : "train_loss");
    if (plateau_ && loss != record.scores.end())
      state_.plateau_factor = plateau_->step(loss->second);
  }

  bool is_stale() const {
    return options_.patience > 0 &&
           std::ssize(result_.history) - result_.best_epoch.value_or(progress_.unwatched_epochs) >=
               options_.patience;
  }

  bool has_more() const {
    return std::ssize(result_.history) < options_.epochs && !is_stale() && !event_.stop;
  }

  bool saves() const { return !options_.checkpoint.empty() && group_.rank() == 0; }

  bool is_checkpoint_due(bool ends_epoch) const {
    const double unsaved = std::chrono::duration<double>(Clock::now() - last_saved_).count();
    if (unsaved >= options_.checkpoint_seconds) return true;
    const std::int64_t epochs = std::ssize(result_.history);
    return ends_epoch && (unsaved >= kShortSeconds || !has_more() ||
                          (epochs - saved_epochs_) * kEpochsToAnUnsavedOne >= epochs);
  }

  // Returns whether it was the last of its epoch.
  bool step() {
    const std::int64_t done = batches_.position().batch + 1;
    const bool is_last = done == batches_.size();
    const auto [loss, applied] = state_.step(batches_.next_any(group_), /*must_update=*/is_last);
    // The plans are about to follow the callbacks, which must not hide a step that was stale.
    if (is_last && options_.on_step) state_.audit();
    ++result_.steps;
    event_.loss = read_number(loss.value);
    event_.applied = applied.item<bool>();
    if (event_.applied) {
      const double weight = loss.read_weight();
      progress_.loss.weighted += event_.loss * weight;
      progress_.loss.weight += weight;
    } else {
      ++result_.skipped_steps;
    }
    if (board_ && result_.steps % options_.tensorboard_steps == 0)
      board_->add_scalar("step_loss", event_.loss, result_.steps);
    call(options_.on_step);
    if (display_) show_step(*display_, done, loss.rows);
    return is_last;
  }

  void show_step(Progress& display, std::int64_t done, std::int64_t rows) {
    display.step(std::ssize(result_.history) + 1, done, rows, progress_.loss.result());
    // Ever more rarely, so that a run of them does not fill the screen.
    if (event_.applied || !std::has_single_bit<std::uint64_t>(result_.skipped_steps)) return;
    display.say(to_text("step ", result_.steps, " changed nothing, because ",
                        std::isfinite(event_.loss) ? "a gradient or its update" : "its loss",
                        " is not finite (", result_.skipped_steps, " so far)"));
  }

  void end_epoch() {
    EpochRecord record{std::ssize(result_.history) + 1,
                       result_.steps,
                       state_.optimizer.learning_rate() * state_.learning_rate_factor(),
                       {{"train_loss", std::exchange(progress_.loss, {}).result()}}};
    const auto add_scores = [&](const std::string& prefix, const std::optional<data::Loader>& on) {
      if (!on) return;
      for (const auto& [name, score] : trainer_.evaluate(*on, options_.metrics))
        record.scores[prefix + name] = score;
    };
    add_scores("test_", options_.test);
    add_scores("validation_", options_.validation);
    if (options_.patience == 0) {
      progress_.unwatched_epochs = record.epoch;
    } else if (record.scores[watched_] < best_loss() - options_.min_improvement) {
      result_.best_epoch = record.epoch;
      progress_.best_weights = snapshot(state_.weights());
    }
    result_.history.push_back(std::move(record));
    call(options_.on_epoch);
    follow_plateau(result_.history.back());
    if (board_) plot_epoch(*board_, result_.history.back());
    if (options_.on_step || options_.on_epoch || options_.on_checkpoint) state_.refresh();
    if (display_) display_->end_epoch(result_.history.back());
  }

  double best_loss() {
    if (!result_.best_epoch) return std::numeric_limits<double>::infinity();
    return result_.history[*result_.best_epoch - 1].scores[watched_];
  }

  // A Variable that steps first used after the best epoch has no value from then.
  void restore_best() {
    std::vector<NamedVariable> weights = state_.weights();
    std::erase_if(weights, [&](const NamedVariable& named) {
      return !progress_.best_weights.contains(named.name);
    });
    restore(weights, progress_.best_weights);
  }

  void save() {
    if (!saves()) return;
    for (const auto& [named, count] : not_finite_at_start_) {
      if (count_not_finite(named.variable) <= count) continue;
      fail(ErrorKind::kInvalidArgument, "fit: \"", named.name, "\" is not finite after step ",
           result_.steps, ", so the checkpoint was left as it was");
    }
    if (board_) board_->flush();
    save_checkpoint(parts(), options_.checkpoint);
    last_saved_ = Clock::now();
    saved_epochs_ = std::ssize(result_.history);
    call(options_.on_checkpoint);
  }

  const Trainer& trainer_;
  TrainerState& state_;
  const data::Loader& batches_;
  const FitOptions& options_;
  const ProcessGroup& group_ = state_.options.group;
  FitProgress progress_;
  FitResult& result_ = progress_.result;
  FitEvent event_{result_, 0, true};
  const char* watched_ = options_.validation ? "validation_loss" : "test_loss";
  // Each Variable, with how many of its elements were not finite to begin with, as a mask's are.
  std::vector<std::pair<NamedVariable, std::int64_t>> not_finite_at_start_;
  std::int64_t saved_epochs_ = 0;
  std::optional<optim::Plateau> plateau_;
  std::optional<Progress> display_;
  std::optional<TensorBoardWriter> board_;
  Clock::time_point last_saved_ = Clock::now();
};

}  // namespace

FitResult Trainer::fit(const data::Loader& batches, const FitOptions& options) const {
  check(options);
  return Fitting(*this, *state_, batches, options).run();
}

}  // namespace reel
