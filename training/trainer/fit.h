#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "reel/training/any_value.h"
#include "reel/training/data/loader.h"
#include "reel/training/optim/schedules.h"

// What Trainer::fit takes and gives.
namespace reel {

// A batch's mean of something, from the output and the target, as `accuracy` is. `mean_over` says
// how batches are weighed. Where those two are not tensors, its parameters must name their types.
using Metric = internal::OfAnyValues<Tensor, Tensor, Tensor>;
// Metrics by name, and their values.
using Metrics = std::map<std::string, Metric>;
using Scores = std::map<std::string, double>;

// One finished epoch.
struct EpochRecord {
  std::int64_t epoch = 0;  // From 1.
  std::int64_t steps = 0;  // The total at its end.
  double learning_rate = 0;
  // "train_loss", the mean over its steps, then "loss" and each metric's name after "test_" and
  // after "validation_".
  Scores scores;
};

// How a fit has gone.
struct FitResult {
  std::int64_t steps = 0;
  std::int64_t skipped_steps = 0;  // Those that changed nothing, because they were not finite.
  std::optional<std::int64_t> resumed_from_step;
  std::vector<EpochRecord> history;  // The epochs that are finished.
  // With early stopping, the epoch with the lowest watched loss.
  std::optional<std::int64_t> best_epoch;
  bool stopped_early = false;
  bool stopped_by_callback = false;
};

// What a callback sees: the result so far, and the latest step.
struct FitEvent {
  FitResult& result;
  double loss;
  bool applied;
  // Set this to end the fit, after a checkpoint. To end it without one, throw.
  bool stop = false;
};
// What FitOptions calls after a step, an epoch or a checkpoint.
using FitCallback = std::function<void(FitEvent& event)>;

// For `Trainer::fit`.
struct FitOptions {
  std::int64_t epochs = 1;  // In all, counting those before a resume.

  // Each is evaluated after each epoch.
  std::optional<data::Loader> test = {};
  std::optional<data::Loader> validation = {};
  Metrics metrics = {};

  // If above 0, the fit ends once this many epochs in a row have not lowered the validation loss,
  // or without one the test loss, by more than `min_improvement`. However its epochs end, the model
  // is then put back to its best.
  std::int64_t patience = 0;
  double min_improvement = 0;

  // A file that is replaced after each epoch, and within one every so many seconds. After
  // many epochs of under a second each it is replaced more rarely.
  std::filesystem::path checkpoint = {};
  double checkpoint_seconds = 60;
  // Whether to carry on from that file, if there is one. If it is of another model, optimizer or
  // loader, or was saved with other `settings`, the error lists what differs and nothing changes.
  bool resume = false;
  // Whether to start again and replace that file. With neither, one that exists is a kFile error.
  bool overwrite = false;
  std::map<std::string, std::string> settings = {};

  FitCallback on_step = {};
  // Before its checkpoint, so scores that it adds to the history are saved. It may change what the
  // model, the loss or the penalty captures, and later steps follow.
  FitCallback on_epoch = {};
  FitCallback on_checkpoint = {};  // After each is written, and so in a group on rank 0 alone.

  bool progress = true;  // On stderr: a bar on a terminal, and otherwise occasional lines.

  // Cuts the learning rate once the validation loss, or else the test loss, or else the training
  // loss has stopped falling. Its factor multiplies that of any schedule, for this fit alone.
  std::optional<optim::PlateauOptions> plateau = {};

  // A folder for TensorBoard's event files. They get each epoch's scores and learning rate, and as
  // "step_loss" the loss of one step in so many.
  std::filesystem::path tensorboard = {};
  std::int64_t tensorboard_steps = 10;
};

}  // namespace reel
