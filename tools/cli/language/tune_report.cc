#include "reel/tools/cli/language/tune_report.h"

#include <absl/strings/str_format.h>

#include "reel/tools/cli/report/charts.h"
#include "reel/tools/cli/report/html.h"

namespace reel::cli {
namespace {

using internal::to_text;

Curve curve_of(const FitResult& result, const char* name, const char* score) {
  Curve curve{name};
  for (const EpochRecord& record : result.history) curve.values.push_back(record.scores.at(score));
  return curve;
}

std::string tune_figures(const TuneReport& report) {
  std::int64_t trained = 0;
  for (const Variable& factor : report.model.trainable_parameters()) trained += factor.size();
  const double after = report.result.history.back().scores.at("test_perplexity");
  return element(
      "div class=\"figures\"",
      figure(absl::StrFormat("%.5g", report.perplexity_before), "test perplexity before") +
          figure(absl::StrFormat("%.5g", after), "test perplexity after") +
          figure(to_text(report.result.history.size()), "epochs") +
          figure(to_text(report.result.steps), "steps") +
          figure(to_text(trained), "parameters in the adapter"));
}

std::string tune_settings(const TuneReport& report) {
  const TuneFlags& flags = report.flags;
  std::vector<std::vector<std::string>> rows = {
      {"Flag", "Value"}, {"MODEL", flags.model}, {"--data", flags.text.data}};
  if (!flags.text.test.empty()) rows.push_back({"--test", flags.text.test});
  for (const auto& [flag, value] : report.settings.entries()) rows.push_back({flag, value});
  return section("Settings", "", html_table(rows));
}

std::string model_sizes(const lm::Config& config) {
  return section("Model", "",
                 html_table({{"Architecture", to_text(config.architecture)},
                             {"Layers", to_text(config.layers)},
                             {"Width", to_text(config.width)},
                             {"Heads", to_text(config.heads)},
                             {"Vocabulary", to_text(config.vocabulary)},
                             {"Context", to_text(config.context)}}));
}

}  // namespace

std::string describe_corpora(const TextFlags& flags, const Corpora& corpora) {
  return to_text("training on ", corpora.train->size(), " examples with ",
                 corpora.train->scored_tokens(), " tokens to predict, testing on ",
                 corpora.test->size(), flags.test.empty() ? " held out" : "", " with ",
                 corpora.test->scored_tokens());
}

std::string report_html(const TuneReport& report) {
  const FitResult& result = report.result;
  const std::string title =
      "Training on " + std::filesystem::path(report.flags.text.data).filename().string();
  Curve perplexity = curve_of(result, "test", "test_perplexity");
  perplexity.values.insert(perplexity.values.begin(), report.perplexity_before);
  const std::string charts = section("Perplexity", "Epoch 0 is the model without the adapter.",
                                     curve_chart({perplexity}, /*first_epoch=*/0)) +
                             section("Loss", "For training, the mean over each epoch's steps.",
                                     curve_chart({curve_of(result, "training", "train_loss"),
                                                  curve_of(result, "test", "test_loss")}));
  return html_page(title,
                   element("h1", escaped(title)) +
                       element("p", "A LoRA adapter, from " +
                                        describe_corpora(report.flags.text, report.corpora) + '.') +
                       tune_figures(report) + element("div class=\"pair\"", charts) +
                       element("div class=\"pair\"",
                               tune_settings(report) + model_sizes(report.model.config())));
}

}  // namespace reel::cli
