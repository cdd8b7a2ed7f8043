#include "reel/tools/cli/train/train.h"

#include <algorithm>
#include <cmath>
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
#include "reel/tools/cli/run_folder/fitting.h"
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
constexpr const char* kTrainingData = "the training data";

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
    if (!progress.empty()) keep_checkpoints(options, flags_, progress, saved_.has_value(), group_);
    FitResult result = trainer_.fit(batches_, options);
    check_not_past_end(result, recipe_.epochs, batches_.size());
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
    write_metrics(result, folder.progress());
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
    event.stop = has_caught_signal();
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

}  // namespace

int train(const TrainFlags& flags, const ProcessGroup& group) {
  const bool is_first = group.rank() == 0;
  const Device device = start_machine(flags.machine, group);
  std::optional<RunFolder> folder;
  if (is_first && !flags.out.empty()) folder.emplace(flags, kTrainResults);
  const std::unique_ptr<Run> run = make_run(flags, device, group);
  const DataFlags& data = flags.data;
  if (folder)
    folder->claim(run->resumed_checkpoint(),
                  {data.data, data.reading.label_file, data.test, data.test_labels});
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
  if (result.stopped_by_callback) return report_stop(result, progress);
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
