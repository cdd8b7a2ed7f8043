#include "tools/cli/train.h"

#include <atomic>
#include <cmath>
#include <csignal>
#include <filesystem>
#include <iostream>
#include <ranges>

#include "reel/core/io/file.h"
#include "reel/core/tensor_data.h"
#include "reel/reel.h"
#include "reel/training/nn/module_state.h"
#include "reel/training/parallel/collectives.h"
#include "tools/cli/devices.h"
#include "tools/cli/inputs.h"
#include "tools/cli/json_line.h"
#include "tools/cli/recipe.h"
#include "tools/cli/report.h"
#include "tools/cli/run_folder.h"

namespace reel::cli {
namespace {

namespace fs = std::filesystem;
using namespace internal;

constexpr std::int64_t kTestBatch = 256;
// So many training rows are scored after each epoch, as the test rows are.
constexpr std::int64_t kScoredRows = 2000;
constexpr int kStatusOfSignals = 128;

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
       {"train_loss", "test_loss", "test_accuracy", "test_rmse", "train_accuracy", "train_rmse"}) {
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

std::string summary_text(const FitResult& result, bool resume) {
  JsonLine line;
  add_scores(line.add("steps", result.steps), final_record(result).scores);
  if (result.best_epoch) line.add("best_epoch", *result.best_epoch);
  if (resume) line.add("resumed_from_step", result.resumed_from_step.value_or(0));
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

class Run {
 public:
  Run(const TrainFlags& flags, const Problem& problem, const ProcessGroup& group)
      : flags_(flags), problem_(problem), group_(group) {}

  // Throws if a step or a score is not finite.
  FitResult fit() {
    FitOptions options{.epochs = recipe_.epochs,
                       .test = in_order(problem_.test),
                       .metrics = problem_.metrics(),
                       .patience = settings_.note("--patience", flags_.recipe.patience),
                       .on_step = check_step,
                       .on_epoch = [&](FitEvent& event) { add_scores_to(event.result); }};
    if (!flags_.out.empty() || group_.size() > 1) options.settings = identity();
    if (!flags_.out.empty()) keep_checkpoints(options, flags_.out);
    FitResult result = trainer_.fit(batches_, options);
    if (result.steps > recipe_.epochs * batches_.size()) {
      fail(ErrorKind::kInvalidArgument, "the checkpoint is past the end of epoch ", recipe_.epochs,
           " already, and --epochs is the total");
    }
    return result;
  }

  void save(const RunFolder& folder, const FitResult& result) const {
    const auto [input, target] = problem_.train->get(0);
    const TensorSpec features = batch_spec("features", input);
    // A graph makes the same step each time, so it has no schedule and accumulates nothing.
    const Trainer plain(model_.forward, problem_.loss(), recipe_.optimizer,
                        {.max_gradient_norm = flags_.recipe.clip, .penalty = model_.penalty});
    const auto step = [&](const Tensor& x, const Tensor& y) { return plain.train_step(x, y).loss; };
    const Graph training = trace(step, {features, batch_spec("labels", target)}, {"loss"});
    const EvalScope evaluating(model_.module);
    folder.save([&](const fs::path& draft) {
      save_graph(training, draft / kStepFile);
      save_graph(trace(model_.forward, {features}, {"output"}), draft / kModelFile);
      save_tensors(state(model_.module), draft / kWeightsFile);
      data::save_encoding(problem_.encoding, draft / kEncodingFile);
      write_file(draft / kReportFile,
                 report_html({flags_.data, problem_, model_, settings_, result,
                              observe(problem_, model_, trainer_, in_order(problem_.test))}));
    });
    write_file(folder / kMetricsFile, metrics_text(result));
  }

  // Ranks apply the same gradients, so only processors that round differently can part them.
  bool ranks_agree() const {
    bool differs = false;
    for (const auto& [name, variable] : model_.module.variables()) {
      const Tensor mine = variable.value();
      differs |= bytes_of(group_.broadcast(mine), "train") != bytes_of(mine, "train");
    }
    return !holds_anywhere(group_, differs);
  }

 private:
  static void check_step(FitEvent& event) {
    if (!event.applied)
      fail_not_finite(std::isfinite(event.loss) ? "a gradient" : "the loss", "at",
                      event.result.steps);
    event.stop = caught_signal != 0;
  }

  void add_scores_to(FitResult& result) const {
    Scores& scores = result.history.back().scores;
    if (!std::isfinite(scores["test_loss"]))
      fail_not_finite("the loss", "on the test rows after", result.steps);
    Scores training = trainer_.evaluate(scored_, problem_.metrics());
    if (!std::isfinite(training["loss"])) fail_not_finite("the loss", "after", result.steps);
    if (target_.task == data::Task::kClassification) {
      scores["train_accuracy"] = training["accuracy"];
    } else {
      scores["train_rmse"] = std::sqrt(training["loss"]) * target_.scaling.deviation;
      scores["test_rmse"] = std::sqrt(scores["test_loss"]) * target_.scaling.deviation;
    }
  }

  // What a resumed run must repeat, and every rank must share.
  std::map<std::string, std::string> identity() const {
    std::map<std::string, std::string> all(settings_.entries().begin(), settings_.entries().end());
    all["the training data"] = fingerprint(problem_.train);
    all["the test data"] = fingerprint(problem_.test);
    return all;
  }

  void keep_checkpoints(FitOptions& options, const fs::path& folder) const {
    options.checkpoint = folder / kCheckpointFile;
    options.checkpoint_seconds = flags_.checkpoint_seconds;
    options.resume = flags_.resume;
    if (options.resume && group_.rank() == 0 && !fs::exists(options.checkpoint))
      std::cerr << "there is no checkpoint in " << flags_.out << ", so this starts at step 0\n";
    options.on_checkpoint = [folder](FitEvent& event) {
      write_file(folder / kMetricsFile, metrics_text(event.result));
    };
    catch_signals();
  }

  const TrainFlags& flags_;
  const Problem& problem_;
  const ProcessGroup& group_;
  data::TargetEncoding target_ = target_of(problem_.encoding);
  Settings settings_;
  Model model_ = make_model(flags_.model, problem_, settings_);
  data::Loader batches_{problem_.train,
                        {.batch = settings_.note("--batch", flags_.recipe.batch),
                         .shuffle = true,
                         .seed = settings_.note("--seed", flags_.seed),
                         .prefetch = 0}};
  data::Loader scored_ = in_order(some_of(problem_.train));
  Recipe recipe_ = make_recipe(flags_.recipe, model_, batches_.size(), group_, settings_);
  Trainer trainer_{model_.forward, problem_.loss(), recipe_.optimizer, recipe_.options};
};

void introduce(const DataFlags& flags, const Problem& problem) {
  for (const std::string& notice : problem.notices) std::cerr << notice << '\n';
  std::cerr << "training on " << problem.train->size() << (flags.data.empty() ? " synthetic" : "")
            << " samples, testing on " << problem.test->size()
            << (flags.test.empty() ? " held out" : "") << ": " << describe_task(problem) << '\n';
}

}  // namespace

int train(const TrainFlags& flags, const ProcessGroup& group) {
  const bool is_first = group.rank() == 0;
  const Device device = start_machine(flags.machine, group);
  const Problem problem = load_problem(flags.data, flags.seed);
  set_default_device(device);
  manual_seed(flags.seed);
  Run run(flags, problem, group);
  std::optional<RunFolder> folder;
  if (is_first && !flags.out.empty()) folder.emplace(flags.out, flags.resume, flags.overwrite);
  if (is_first) introduce(flags.data, problem);

  std::optional<Profiler> profiler;
  if (flags.profile) profiler.emplace();
  const FitResult result = run.fit();
  const bool ranks_agree = group.size() == 1 || run.ranks_agree();
  // A status other than 0 would have mpirun stop rank 0 as it writes.
  if (!is_first) return 0;
  if (group.size() > 1) {
    std::cerr << "the weights " << (ranks_agree ? "are identical on" : "differ between") << " the "
              << group.size() << " ranks\n";
  }
  if (profiler) {
    // In a group a step is three plans: the gradients, their packing and the update.
    for (const Profile& profile : profiler->profiles() | std::views::take(group.size() > 1 ? 3 : 1))
      std::cerr << profile;
    if (folder) profiler->save_trace(*folder / kTraceFile);
  }
  if (result.stopped_by_callback) {
    std::cerr << "reel: stopped after step " << result.steps << ", with a checkpoint in "
              << flags.out << "; repeat the command with --resume to carry on\n";
    return kStatusOfSignals + (caught_signal != 0 ? caught_signal.load() : SIGTERM);
  }
  if (result.best_epoch)
    std::cerr << "kept the model of epoch " << *result.best_epoch
              << ", whose test loss was lowest\n";
  if (folder) run.save(*folder, result);
  std::cerr << (folder ? "saved the model in " + flags.out + "; see " +
                             (*folder / kReportFile).string()
                       : "nothing was saved: give --out DIR to keep the model")
            << '\n';
  std::cout << summary_text(result, flags.resume) << '\n';
  return 0;
}

}  // namespace reel::cli
