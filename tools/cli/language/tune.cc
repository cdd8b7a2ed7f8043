#include <algorithm>
#include <cmath>
#include <iostream>
#include <optional>

#include <absl/strings/str_join.h>

#include "reel/core/base/files/checksum.h"
#include "reel/core/base/files/file.h"
#include "reel/core/tensor/tensor_data.h"
#include "reel/tools/cli/common/devices.h"
#include "reel/tools/cli/language/commands.h"
#include "reel/tools/cli/language/tune_report.h"
#include "reel/tools/cli/run_folder/fitting.h"
#include "reel/tools/cli/run_folder/run_folder.h"
#include "reel/tools/cli/run_folder/saved_run.h"

namespace reel::cli {
namespace {

namespace fs = std::filesystem;
using namespace internal;

// A checkpoint leaves the base out, so this is how a resumed run knows it. It reads some rows of
// every weight, since the whole may take minutes.
std::string model_fingerprint(const lm::Model& model) {
  constexpr std::int64_t kRows = 64;
  Checksum checksum;
  for (const auto& [name, weight] : model.variables()) {
    checksum.add(to_text(name, weight.shape()));
    checksum.add(
        bytes_of(slice(weight.value(), 0, 0, {}, divide_up(weight.size(0), kRows)), "tune"));
  }
  return checksum.text();
}

class Tuning {
 public:
  Tuning(const TuneFlags& flags, const lm::Pretrained& base)
      : flags_(flags),
        corpora_(load_corpora(flags.text, base.tokenizer, base.model.config().context, flags.seed)),
        base_(base.model),
        model_(with_new_adapter(base.model)) {}

  const Corpora& corpora() const { return corpora_; }

  // The checkpoint to carry on from, or nothing. A folder may hold a run and its unfinished
  // replacement. If the flags match neither, the fit will say how they differ from the first.
  fs::path resumed_checkpoint() const {
    const std::vector<SavedRun> runs =
        flags_.resume ? saved_runs(flags_.out, {}) : std::vector<SavedRun>();
    for (const SavedRun& run : runs) {
      if (std::ranges::includes(run.settings, identity_)) return run.checkpoint;
    }
    return runs.empty() ? fs::path() : runs[0].checkpoint;
  }

  double base_perplexity() const {
    const double perplexity = std::exp(trainer_for(base_, {}).evaluate(test_).at("loss"));
    if (!std::isfinite(perplexity))
      fail_file(flags_.model, "its perplexity is not finite; its weights may be damaged");
    return perplexity;
  }

  FitResult fit(const fs::path& progress, bool resumes) const {
    FitOptions options{.epochs = flags_.epochs,
                       .test = test_,
                       .settings = identity_,
                       .tensorboard = flags_.tensorboard};
    options.on_step = [](FitEvent& event) {
      if (!std::isfinite(event.loss)) fail_not_finite("the loss", "at", event.result.steps);
      event.stop = has_caught_signal();
    };
    options.on_epoch = [](FitEvent& event) {
      Scores& scores = event.result.history.back().scores;
      scores["test_perplexity"] = std::exp(scores["test_loss"]);
      if (!std::isfinite(scores["test_perplexity"] + scores["train_loss"]))
        fail_not_finite("the perplexity", "after", event.result.steps);
    };
    keep_checkpoints(options, flags_, progress, resumes);
    FitResult result = trainer_.fit(batches_, options);
    check_not_past_end(result, flags_.epochs, batches_.size());
    return result;
  }

  void save(const RunFolder& folder, const FitResult& result, double perplexity_before) const {
    write_metrics(result, folder.progress());
    folder.save([&](const fs::path& draft) {
      lm::save_adapter(model_.adapter(), draft / kAdapterFile);
      write_file(draft / kReportFile,
                 report_html({flags_, corpora_, model_, settings_, result, perplexity_before}));
    });
  }

 private:
  lm::Model with_new_adapter(const lm::Model& base) {
    manual_seed(settings_.note("--seed", flags_.seed));
    settings_.note("--layers", flags_.layers.empty() ? "all" : absl::StrJoin(flags_.layers, ","));
    return base.with_lora(
        {.rank = settings_.note("--rank", flags_.rank),
         .alpha = settings_.note("--alpha", flags_.alpha.value_or(2 * flags_.rank)),
         .dropout = settings_.note("--dropout", flags_.dropout)},
        flags_.layers);
  }

  Trainer trainer_for(const lm::Model& model, TrainerOptions options) const {
    return {[&model](const Tensor& tokens) { return model.features(tokens); },
            [&model](const Tensor& features, const Tensor& labels) {
              return model.loss(features, labels);
            },
            optimizer_, std::move(options)};
  }

  TrainerOptions training_options() {
    const int warmup = settings_.note("--warmup", flags_.warmup);
    return {.max_gradient_norm = settings_.note("--clip", flags_.clip),
            .accumulate = settings_.note("--accumulate", flags_.accumulate),
            .schedule = warmup > 0 ? optim::warmup(warmup) : optim::Schedule(),
            .model = model_};
  }

  // What a resumed run must repeat.
  std::map<std::string, std::string> identity() const {
    std::map<std::string, std::string> all(settings_.entries().begin(), settings_.entries().end());
    all["the model"] = model_fingerprint(base_);
    all["the training data"] = corpora_.train->fingerprint();
    all["the test data"] = corpora_.test->fingerprint();
    return all;
  }

  const TuneFlags& flags_;
  Settings settings_;
  Corpora corpora_;
  lm::Model base_;
  lm::Model model_;
  data::Loader batches_{corpora_.train,
                        {.batch = settings_.note("--batch", flags_.batch),
                         .shuffle = true,
                         .seed = flags_.seed,
                         .prefetch = 0}};
  data::Loader test_{corpora_.test, {.batch = flags_.batch, .prefetch = 0}};
  optim::AdamW optimizer_{model_.trainable_parameters(),
                          {.learning_rate = settings_.note("--learning-rate", flags_.learning_rate),
                           .weight_decay = 0}};
  Trainer trainer_ = trainer_for(model_, training_options());
  // This comes last, once the members above have noted their settings.
  std::map<std::string, std::string> identity_ = identity();
};

}  // namespace

int tune(const TuneFlags& flags) {
  const Device device = start_machine(flags.machine);
  RunFolder folder(flags, kTuneResults);
  const Tuning tuning(flags, lm::load(flags.model, device));
  const fs::path resumed = tuning.resumed_checkpoint();
  folder.claim(resumed, {flags.model, flags.text.data, flags.text.test});
  std::cerr << describe_corpora(flags.text, tuning.corpora()) << '\n';
  const auto score_base = [&] {
    const double perplexity = tuning.base_perplexity();
    std::cerr << "test perplexity before: " << perplexity << '\n';
    return perplexity;
  };
  // A resumed run may be refused or stopped again, so it leaves that until its end.
  double before = resumed.empty() ? score_base() : 0;

  std::optional<Profiler> profiler;
  if (flags.profile) profiler.emplace();
  const FitResult result = tuning.fit(folder.progress(), !resumed.empty());
  if (profiler) show_profile(*profiler, folder.progress());
  if (result.stopped_by_callback) return report_stop(result, folder.progress());
  if (!resumed.empty()) before = score_base();
  tuning.save(folder, result, before);

  const Scores& scores = result.history.back().scores;
  std::cerr << "test perplexity after: " << scores.at("test_perplexity") << "\nsaved "
            << (fs::path(flags.out) / kAdapterFile).string() << "; see "
            << (fs::path(flags.out) / kReportFile).string() << '\n';
  JsonLine summary;
  add_scores(summary.add("steps", result.steps), scores).add("test_perplexity_before", before);
  if (flags.resume) summary.add("resumed_from_step", result.resumed_from_step.value_or(0));
  if (result.skipped_steps > 0) summary.add("skipped_steps", result.skipped_steps);
  std::cout << summary.text() << '\n';
  return 0;
}

}  // namespace reel::cli
