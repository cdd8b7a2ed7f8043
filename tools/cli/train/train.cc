#include "reel/tools/cli/train/train.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <csignal>
#include <filesystem>
#include <iostream>
#include <memory>
#include <ranges>

#include "reel/core/base/files/file.h"
#include "reel/core/tensor/flag.h"
#include "reel/reel.h"
#include "reel/tools/cli/common/devices.h"
#include "reel/tools/cli/common/inputs.h"
#include "reel/tools/cli/common/json_line.h"
#include "reel/tools/cli/common/printable.h"
#include "reel/tools/cli/run_folder/run_folder.h"
#include "reel/tools/cli/run_folder/saved_run.h"
#include "reel/tools/cli/train/recipe.h"
#include "reel/tools/cli/train/report.h"
#include "reel/training/parallel/collectives.h"

namespace reel::cli {
namespace {

namespace fs = std::filesystem;
using namespace internal;

constexpr std::int64_t kTestBatch = 256;
// So many training rows are scored after each epoch, as the test rows are.
constexpr std::int64_t kScoredRows = 2000;
constexpr int kStatusOfSignals = 128;
constexpr const char* kTrainingData = "the training data";

std::atomic<int> caught_signal = 0;

// The first of each is only noted. A second ends the program at once.
void catch_signals() {
  struct sigaction action = {};
  action.sa_handler = [](int signal) { caught_signal = signal; };
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
  for (const int signal : {SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
}

[[noreturn]] void fail_not_finite(const char* what, const char* when, std::int64_t step) {
  fail(ErrorKind::kInvalidArgument, what, " is not finite ", when, " step ", step,
       "; look for very large values in the data, or start again with a lower --learning-rate");
}

JsonLine& add_scores(JsonLine& line, const Scores& scores) {
  for (const char* name :
       {"train_loss", "test_loss", "test_accuracy", "test_rmse", "train_accuracy", "train_rmse",
        "validation_loss", "validation_accuracy", "validation_rmse"}) {
    if (scores.contains(name)) line.add(name, scores.at(name));
  }
  return line;
}

std::string metrics_text(const FitResult& result) {
  std::string text;
  for (const EpochRecord& record : result.history) {
    JsonLine line;
    line.add("epoch", record.epoch).add("steps", record.steps);
    text +=
        add_scores(line, record.scores).add("learning_rate", record.learning_rate).text() + '\n';
  }
  return text;
}

std::string summary_text(const FitResult& result, const Scores& baseline, bool resume) {
  JsonLine line;
  add_scores(line.add("steps", result.steps), final_record(result).scores);
  if (result.best_epoch) line.add("best_epoch", *result.best_epoch);
  if (resume) line.add("resumed_from_step", result.resumed_from_step.value_or(0));
  if (result.skipped_steps > 0) line.add("skipped_steps", result.skipped_steps);
  for (const auto& [name, score] : baseline) {
    if (std::isfinite(score)) line.add(name, score);
  }
  return line.text();
}

TensorSpec batch_spec(const char* name, const Tensor& example) {
  TensorSpec spec{name, {"batch"}, example.dtype()};
  spec.shape.insert(spec.shape.end(), example.shape().begin(), example.shape().end());
  return spec;
}

data::Loader in_order(const data::SharedDataset& examples) {
  return data::Loader(examples, {.batch = kTestBatch, .prefetch = 0});
}

data::Subset some_of(const data::SharedDataset& examples) {
  std::vector<std::int64_t> rows = data::permutation(examples->size(), /*seed=*/0);
  rows.resize(std::min(examples->size(), kScoredRows));
  return {examples, rows};
}

// Release 1.0.0 had no load balancing by default, and a run that began without it stays so.
double default_load_balancing(const std::optional<SavedRun>& saved) {
  if (!saved) return kLoadBalancing;
  const auto found = saved->settings.find("--load-balancing");
  return found != saved->settings.end() && found->second == "0" ? 0 : kLoadBalancing;
}

// Also leaves the default device and the Generator as the model needs them.
Problem problem_for(const TrainFlags& flags, const std::optional<SavedRun>& saved, Device device) {
  std::optional<EarlierRun> earlier;
  if (saved && saved->settings.contains(kTrainingData))
    earlier = {saved->settings.at(kTrainingData), saved->checkpoint.parent_path() / kEncodingFile};
  set_default_device(Device::cpu());
  Problem problem =
      load_problem(flags.data, flags.seed, /*with_validation=*/flags.recipe.patience > 0, earlier);
  set_default_device(device);
  manual_seed(flags.seed);
  return problem;
}

class Run {
 public:
  // It is to carry on from `saved`, if that is given.
  Run(const TrainFlags& flags, const std::optional<SavedRun>& saved, Device device,
      const ProcessGroup& group)
      : saved_(saved), flags_(flags), problem_(problem_for(flags, saved, device)), group_(group) {
    settings_.note("--patience", flags_.recipe.patience);
  }

  const Problem& problem() const { return problem_; }
  fs::path resumed_checkpoint() const { return saved_ ? saved_->checkpoint : fs::path(); }

  // Whether the saved run has the same data and settings, on every rank.
  bool matches_saved() const {
    return !holds_anywhere(group_, !saved_ || !std::ranges::includes(saved_->settings, identity()));
  }

  // Keeps its checkpoint and metrics in `progress`, unless that is empty. Throws if a loss is not
  // finite, or if the ranks' weights differ.
  FitResult fit(const fs::path& progress) {
    FitOptions options{.epochs = recipe_.epochs,
                       .test = in_order(problem_.test),
                       .metrics = problem_.metrics(),
                       .patience = flags_.recipe.patience,
                       .on_step = [&](FitEvent& event) { check_step(event); },
                       .on_epoch = [&](FitEvent& event) { add_scores_to(event.result); },
                       .tensorboard = flags_.tensorboard};
    if (problem_.validation) options.validation = in_order(*problem_.validation);
    if (!progress.empty() || group_.size() > 1) options.settings = identity();
    if (!progress.empty()) keep_checkpoints(options, progress);
    FitResult result = trainer_.fit(batches_, options);
    if (result.steps > recipe_.epochs * batches_.size()) {
      fail(ErrorKind::kInvalidArgument, "the checkpoint is past the end of epoch ", recipe_.epochs,
           " already, and --epochs is the total");
    }
    return result;
  }

  void save(const RunFolder& folder, const FitResult& result, const Scores& baseline) const {
    const auto [input, target] = problem_.train->get(0);
    const TensorSpec features = batch_spec("features", input);
    // A graph makes the same step each time, so it has no schedule and accumulates nothing.
    const Trainer plain(model_.forward, problem_.loss(), recipe_.optimizer,
                        {.max_gradient_norm = flags_.recipe.clip, .penalty = model_.penalty});
    const auto step = [&](const Tensor& x, const Tensor& y) { return plain.train_step(x, y).loss; };
    const Graph training = trace(step, {features, batch_spec("labels", target)}, {"loss"});
    const EvalMode evaluating;
    write_file(folder.progress() / kMetricsFile, metrics_text(result));
    folder.save([&](const fs::path& draft) {
      save_graph(training, draft / kStepFile);
      save_graph(trace(model_.forward, {features}, {"output"}), draft / kModelFile);
      save_tensors(state(model_.module), draft / kWeightsFile);
      data::save_encoding(problem_.encoding, draft / kEncodingFile);
      write_file(draft / kReportFile,
                 report_html({flags_.data, problem_, model_, settings_, result, baseline,
                              observe(problem_, model_, trainer_, in_order(problem_.test))}));
    });
  }

 private:
  void check_step(FitEvent& event) const {
    if (!std::isfinite(event.loss)) fail_not_finite("the loss", "at", event.result.steps);
    if (!event.applied && flags_.recipe.check_gradients)
      fail_not_finite("a gradient", "at", event.result.steps);
    event.stop = caught_signal != 0;
  }

  void add_scores_to(FitResult& result) const {
    Scores& scores = result.history.back().scores;
    if (!std::isfinite(scores["train_loss"]))
      fail_not_finite("a gradient", "in each step of the epoch that ends at", result.steps);
    if (!std::isfinite(scores["test_loss"]))
      fail_not_finite("the loss", "on the test rows after", result.steps);
    if (problem_.validation && !std::isfinite(scores["validation_loss"]))
      fail_not_finite("the loss", "on the validation rows after", result.steps);
    Scores training = trainer_.evaluate(scored_, problem_.metrics());
    if (!std::isfinite(training["loss"])) fail_not_finite("the loss", "after", result.steps);
    if (target_.task == data::Task::kClassification) {
      scores["train_accuracy"] = training["accuracy"];
      return;
    }
    const auto rmse = [&](double loss) { return std::sqrt(loss) * target_.scaling.deviation; };
    scores["train_rmse"] = rmse(training["loss"]);
    scores["test_rmse"] = rmse(scores["test_loss"]);
    if (problem_.validation) scores["validation_rmse"] = rmse(scores["validation_loss"]);
  }

  // What a resumed run must repeat, and every rank must share.
  std::map<std::string, std::string> identity() const {
    std::map<std::string, std::string> all(settings_.entries().begin(), settings_.entries().end());
    all[kTrainingData] = fingerprint(problem_.train);
    all["the test data"] = fingerprint(problem_.test);
    if (problem_.validation) all["the validation data"] = fingerprint(*problem_.validation);
    return all;
  }

  void keep_checkpoints(FitOptions& options, const fs::path& folder) const {
    options.checkpoint = folder / kCheckpointFile;
    options.checkpoint_seconds = flags_.checkpoint_seconds;
    options.resume = saved_.has_value();
    options.overwrite = !options.resume && flags_.overwrite;
    if (flags_.resume && !saved_ && group_.rank() == 0)
      std::cerr << "there is no checkpoint in " << flags_.out << ", so this starts at step 0\n";
    options.on_checkpoint = [folder](FitEvent& event) {
      write_file(folder / kMetricsFile, metrics_text(event.result));
    };
    catch_signals();
  }

  std::optional<SavedRun> saved_;
  const TrainFlags& flags_;
  Problem problem_;
  const ProcessGroup& group_;
  data::TargetEncoding target_ = target_of(problem_.encoding);
  Settings settings_;
  Model model_ = make_model(flags_.model, problem_, default_load_balancing(saved_), settings_);
  data::Loader batches_{problem_.train,
                        {.batch = settings_.note("--batch", flags_.recipe.batch),
                         .shuffle = true,
                         .seed = settings_.note("--seed", flags_.seed),
                         .prefetch = 0}};
  data::Loader scored_ = in_order(some_of(problem_.train));
  Recipe recipe_ = make_recipe(flags_.recipe, model_, batches_.size(), group_, settings_);
  Trainer trainer_{model_.forward, problem_.loss(), recipe_.optimizer, recipe_.options};
};

// A folder may hold a run and its unfinished replacement, and the flags then say which to resume.
// If they match neither, the fit will say how they differ from the first.
std::unique_ptr<Run> make_run(const TrainFlags& flags, Device device, const ProcessGroup& group) {
  const auto from = [&](const std::optional<SavedRun>& saved) {
    return std::make_unique<Run>(flags, saved, device, group);
  };
  const std::vector<SavedRun> runs =
      flags.resume ? saved_runs(flags.out, group) : std::vector<SavedRun>();
  if (runs.empty()) return from(std::nullopt);
  if (runs.size() > 1) {
    for (const SavedRun& saved : runs) {
      if (std::unique_ptr<Run> run = from(saved); run->matches_saved()) return run;
    }
  }
  return from(runs.front());
}

void introduce(const DataFlags& flags, const Problem& problem) {
  for (const std::string& notice : problem.notices) std::cerr << printable(notice) << '\n';
  std::cerr << describe_columns(problem) << "training on " << problem.train->size()
            << (flags.data.empty() ? " synthetic" : "") << " samples, ";
  if (problem.validation) std::cerr << "validating on " << (*problem.validation)->size() << ", ";
  std::cerr << "testing on " << problem.test->size() << (flags.test.empty() ? " held out" : "")
            << ": " << describe_task(problem) << '\n';
}

void show_profile(const Profiler& profiler, const fs::path& folder) {
  const std::vector<Profile> profiles = profiler.profiles();
  for (const Profile& profile : profiles) std::cerr << profile;
  if (!folder.empty() && !profiles.empty()) profiler.save_trace(folder / kTraceFile);
}

}  // namespace

int train(const TrainFlags& flags, const ProcessGroup& group) {
  const bool is_first = group.rank() == 0;
  const Device device = start_machine(flags.machine, group);
  std::optional<RunFolder> folder;
  if (is_first && !flags.out.empty()) folder.emplace(flags);
  const std::unique_ptr<Run> run = make_run(flags, device, group);
  if (folder) folder->claim(run->resumed_checkpoint());
  const fs::path progress = first_ranks(group, folder ? folder->progress().string() : "");
  if (is_first) introduce(flags.data, run->problem());

  std::optional<Profiler> profiler;
  if (flags.profile) profiler.emplace();
  const FitResult result = run->fit(progress);
  // A status other than 0 would have mpirun stop rank 0 as it writes.
  if (!is_first) return 0;
  if (group.size() > 1)
    std::cerr << "the weights are identical on the " << group.size() << " ranks\n";
  if (profiler) show_profile(*profiler, progress);
  if (result.stopped_by_callback) {
    std::cerr << "reel: stopped after step " << result.steps << ", with a checkpoint in "
              << progress.string() << "; repeat the command with --resume to carry on\n";
    return kStatusOfSignals + (caught_signal != 0 ? caught_signal.load() : SIGTERM);
  }
  if (result.best_epoch) {
    std::cerr << "kept the model of epoch " << *result.best_epoch << ", whose "
              << (run->problem().validation ? "validation" : "test") << " loss was lowest\n";
  }
  const Scores baseline = baseline_scores(run->problem());
  if (folder) run->save(*folder, result, baseline);
  std::cerr << (folder ? "saved the model in " + flags.out + "; see " +
                             (fs::path(flags.out) / kReportFile).string()
                       : "nothing was saved: give --out DIR to keep the model")
            << '\n';
  std::cout << summary_text(result, baseline, flags.resume) << '\n';
  return 0;
}

}  // namespace reel::cli
