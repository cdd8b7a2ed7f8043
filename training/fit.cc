// Trainer::fit: the loop over epochs and steps.

#include "reel/training/fit.h"

#include <bit>
#include <chrono>
#include <cmath>
#include <limits>

#include "reel/core/io/file.h"
#include "reel/core/ops/conversion.h"
#include "reel/training/checkpoint.h"
#include "reel/training/parallel/collectives.h"
#include "reel/training/progress.h"
#include "reel/training/state.h"

namespace reel {
namespace {

using namespace internal;
using Clock = std::chrono::steady_clock;

void check(const FitOptions& options) {
  const auto require = [](bool holds, const char* rule) {
    if (!holds) fail(ErrorKind::kInvalidArgument, "fit: ", rule);
  };
  require(options.epochs >= 0 && options.patience >= 0 && options.checkpoint_seconds >= 0 &&
              options.min_improvement >= 0,
          "epochs, patience, min_improvement and checkpoint_seconds must be 0 or more");
  require(options.test || (options.patience == 0 && options.metrics.empty()),
          "metrics and early stopping need a test loader");
  require(!options.resume || !options.checkpoint.empty(), "resume needs a checkpoint path");
}

class Fitting {
 public:
  Fitting(const Trainer& trainer, TrainerState& state, const data::Loader& batches,
          const FitOptions& options)
      : trainer_(trainer), state_(state), batches_(batches), options_(options) {
    if (options.progress && group_.rank() == 0) display_.emplace(options.epochs, batches.size());
  }

  FitResult run() && {
    if (group_.size() > 1) require_agreement(group_, "fit", facts());
    if (options_.resume && load_checkpoint(parts(), options_.checkpoint)) {
      result_.resumed_from_step = result_.steps;
      unwatched_epochs_ = std::ssize(result_.history);
    } else {
      batches_.seek({batches_.position().epoch, 0});
    }
    if (saves() && has_more()) check_writable(folder_of(options_.checkpoint));
    while (has_more()) {
      const bool ends_epoch = step();
      if (ends_epoch) end_epoch();
      const std::chrono::duration<double> unsaved = Clock::now() - last_saved_;
      const bool is_due = ends_epoch || unsaved.count() >= options_.checkpoint_seconds;
      if (is_due) save();
      event_.stop = holds_anywhere(group_, event_.stop);
      if (event_.stop && !is_due) save();
    }
    result_.stopped_by_callback = event_.stop;
    result_.stopped_early = is_stale() && std::ssize(result_.history) < options_.epochs;
    if (options_.patience == 0) result_.best_epoch.reset();
    if (result_.best_epoch && !event_.stop) restore(state_.weights(), progress_.best_weights);
    return std::move(result_);
  }

 private:
  FitParts parts() { return {state_, batches_, options_.settings, progress_}; }

  // What ranks must agree on, in order to make the same steps.
  std::vector<std::string> facts() {
    std::vector<std::string> all = {to_text("epochs: ", options_.epochs),
                                    to_text("patience: ", options_.patience),
                                    to_text("min_improvement: ", options_.min_improvement),
                                    to_text("resume: ", options_.resume),
                                    to_text("test: ", options_.test.has_value()),
                                    to_text("the loader's epoch: ", batches_.position().epoch)};
    for (const auto& [name, value] : settings_of(parts()))
      all.push_back(to_text(name, ": ", value));
    return all;
  }

  void call(const FitCallback& callback) {
    if (callback) callback(event_);
  }

  double mean_loss() const { return progress_.loss_sum / progress_.rows; }

  bool is_stale() const {
    return options_.patience > 0 &&
           std::ssize(result_.history) - result_.best_epoch.value_or(unwatched_epochs_) >=
               options_.patience;
  }

  bool has_more() const {
    return std::ssize(result_.history) < options_.epochs && !is_stale() && !event_.stop;
  }

  bool saves() const { return !options_.checkpoint.empty() && group_.rank() == 0; }

  // Returns whether it was the last of its epoch.
  bool step() {
    const std::int64_t done = batches_.position().batch + 1;
    const auto [input, target] = batches_.next(group_);
    const auto [outcome, rows] =
        state_.step(input, target, /*must_update=*/done == batches_.size());
    ++result_.steps;
    event_.loss = read_number(outcome.loss);
    event_.applied = state_.options.require_finite_gradients ? outcome.applied.item<bool>()
                                                             : std::isfinite(event_.loss);
    if (event_.applied) {
      progress_.loss_sum += event_.loss * static_cast<double>(rows);
      progress_.rows += static_cast<double>(rows);
    } else {
      ++result_.skipped_steps;
    }
    call(options_.on_step);
    if (display_) show_step(*display_, done, rows);
    return done == batches_.size();
  }

  void show_step(Progress& display, std::int64_t done, std::int64_t rows) {
    display.step(std::ssize(result_.history) + 1, done, rows, mean_loss());
    // Ever more rarely, so that a run of them does not fill the screen.
    if (event_.applied || !std::has_single_bit<std::uint64_t>(result_.skipped_steps)) return;
    display.say(to_text("step ", result_.steps, " changed nothing, because ",
                        std::isfinite(event_.loss) ? "a gradient" : "its loss", " is not finite (",
                        result_.skipped_steps, " so far)"));
  }

  void end_epoch() {
    const optim::Optimizer& optimizer = state_.optimizer;
    EpochRecord record{std::ssize(result_.history) + 1,
                       result_.steps,
                       optimizer.learning_rate() * optimizer.learning_rate_factor(),
                       {{"train_loss", mean_loss()}}};
    progress_.loss_sum = progress_.rows = 0;
    if (options_.test) {
      // The same batches each time, so that a resumed fit scores as an unbroken one does.
      options_.test->seek({});
      for (const auto& [name, score] : trainer_.evaluate(*options_.test, options_.metrics))
        record.scores["test_" + name] = score;
    }
    if (options_.patience > 0 &&
        record.scores["test_loss"] < best_loss() - options_.min_improvement) {
      result_.best_epoch = record.epoch;
      progress_.best_weights = snapshot(state_.weights());
    }
    result_.history.push_back(std::move(record));
    call(options_.on_epoch);
    if (display_) display_->end_epoch(result_.history.back());
  }

  double best_loss() {
    if (!result_.best_epoch) return std::numeric_limits<double>::infinity();
    return result_.history[*result_.best_epoch - 1].scores["test_loss"];
  }

  void save() {
    if (!saves()) return;
    save_checkpoint(parts(), options_.checkpoint);
    last_saved_ = Clock::now();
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
  std::int64_t unwatched_epochs_ = 0;  // Before a resume, early stopping may have been off.
  std::optional<Progress> display_;
  Clock::time_point last_saved_ = Clock::now();
};

}  // namespace

FitResult Trainer::fit(const data::Loader& batches, const FitOptions& options) const {
  check(options);
  return Fitting(*this, *state_, batches, options).run();
}

}  // namespace reel
