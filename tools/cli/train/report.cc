#include "reel/tools/cli/train/report.h"

#include <algorithm>
#include <numeric>

#include <absl/strings/str_format.h>

#include "reel/core/base/map_each.h"
#include "reel/tools/cli/common/inputs.h"
#include "reel/tools/cli/report/charts.h"
#include "reel/tools/cli/report/html.h"
#include "reel/tools/cli/train/column_text.h"

namespace reel::cli {
namespace {

using absl::StrFormat;
using internal::all_rows;
using internal::to_text;
using TextRows = std::vector<std::vector<std::string>>;

constexpr std::size_t kMostClassesShown = 20;

std::string percent(double share) { return StrFormat("%.1f%%", 100 * share); }

std::string figures(const Report& report) {
  const Scores& scores = final_record(report.result).scores;
  const Scores& baseline = report.baseline;
  std::string html;
  if (scores.contains("test_accuracy")) {
    html += figure(percent(scores.at("test_accuracy")), "test accuracy");
    html += figure(percent(baseline.at("baseline_accuracy")), "baseline: the commonest class");
  } else {
    html += figure(StrFormat("%.5g", scores.at("test_rmse")), "test RMSE");
    html += figure(StrFormat("%.5g", baseline.at("baseline_rmse")), "baseline: the mean");
  }
  html += figure(StrFormat("%.4f", scores.at("test_loss")), "test loss");
  html += figure(StrFormat("%.4f", baseline.at("baseline_loss")), "baseline loss");
  if (scores.contains("validation_loss"))
    html += figure(StrFormat("%.4f", scores.at("validation_loss")), "validation loss");
  html += figure(to_text(report.result.history.size()), "epochs");
  if (report.result.best_epoch) html += figure(to_text(*report.result.best_epoch), "epoch kept");
  html += figure(to_text(report.result.steps), "steps");
  html += figure(to_text(report.model.module.parameter_count()), "parameters");
  return element("div class=\"figures\"", html);
}

std::string curves(const FitResult& result, const std::string& score) {
  std::vector<Curve> all;
  for (const auto& [name, prefix] :
       {std::pair("training", "train_"), {"test", "test_"}, {"validation", "validation_"}}) {
    const std::string key = prefix + score;
    Curve curve{name};
    for (const EpochRecord& record : result.history) {
      if (record.scores.contains(key)) curve.values.push_back(record.scores.at(key));
    }
    if (curve.values.size() == result.history.size()) all.push_back(curve);
  }
  return curve_chart(all);
}

// The classes that get a row and a column of their own: the commonest, in their usual order.
std::vector<std::int64_t> shown_classes(const std::vector<double>& actual, std::int64_t classes) {
  std::vector<std::int64_t> counts(classes);
  for (const double label : actual) ++counts[static_cast<std::size_t>(label)];
  std::vector<std::int64_t> shown = all_rows(classes);
  std::ranges::stable_sort(shown, std::greater(),
                           [&](std::int64_t label) { return counts[label]; });
  shown.resize(std::min(shown.size(), kMostClassesShown));
  std::ranges::sort(shown);
  return shown;
}

std::string confusion_matrix(const Observations& seen, const std::vector<std::string>& labels) {
  const std::vector<std::int64_t> shown = shown_classes(seen.actual, std::ssize(labels));
  std::vector<std::string> names =
      internal::map_each(shown, [&](std::int64_t i) { return labels[i]; });
  if (shown.size() < labels.size())
    names.push_back(to_text(labels.size() - shown.size(), " others"));
  const auto place = [&](double label) {
    return std::ranges::find(shown, static_cast<std::int64_t>(label)) - shown.begin();
  };
  std::vector counts(names.size(), std::vector<int>(names.size()));
  for (std::size_t i = 0; i < seen.actual.size(); ++i)
    ++counts[place(seen.actual[i])][place(seen.predicted[i])];

  std::string heading = element("th", "");
  std::string rows;
  for (std::size_t i = 0; i < names.size(); ++i) {
    heading += element("th", escaped(names[i]));
    std::string cells = element("th", escaped(names[i]));
    const double total = std::max(std::reduce(counts[i].begin(), counts[i].end()), 1);
    for (const int count : counts[i])
      cells += element(StrFormat(R"(td style="--share: %.2f")", count / total), to_text(count));
    rows += element("tr", cells);
  }
  return section("Confusion matrix",
                 "Test rows by their actual class (down) and the predicted one (across).",
                 element("table class=\"matrix\"", element("tr", heading) + rows));
}

std::string expert_usage(const Observations& seen) {
  if (seen.expert_shares.empty()) return "";
  const auto bar = [](double share) {
    return element("td", StrFormat(R"(<span class="bar" style="width: %.1frem"></span>%s)",
                                   10 * share, percent(share)));
  };
  std::string rows =
      element("tr", "<th>Expert</th><th>Rows that choose it</th><th>Mean weight</th>");
  for (std::size_t i = 0; i < seen.expert_shares.size(); ++i) {
    rows += element(
        "tr", element("td", to_text(i)) + bar(seen.expert_shares[i]) + bar(seen.expert_weights[i]));
  }
  return section("Expert usage", "Over the test rows.", element("table", rows));
}

std::string columns(const data::Encoding& encoding) {
  const auto* table = std::get_if<data::TableEncoding>(&encoding);
  if (table == nullptr) return "";
  TextRows rows = {{"Column", "Inputs", "Used as"}};
  for (const data::ColumnEncoding& column : table->columns)
    rows.push_back({column.name, to_text(column.inputs()), treatment(column, table->target)});
  return section("Columns", "The category \"\" is a missing cell.", html_table(rows));
}

std::string notices(const Problem& problem) {
  std::string items;
  for (const std::string& notice : problem.notices) items += element("li", escaped(notice));
  return items.empty() ? "" : section("Notices", "", element("ul", items));
}

std::string settings(const Report& report) {
  TextRows rows = {{"Flag", "Value"}};
  const DataFlags& files = report.files;
  for (const auto& [flag, value] : {std::pair("--data", files.data),
                                    {"--labels", files.reading.label_file.string()},
                                    {"--test", files.test},
                                    {"--test-labels", files.test_labels},
                                    {"--target", files.encoding.target}}) {
    if (!value.empty()) rows.push_back({flag, value});
  }
  for (const auto& [flag, value] : report.settings.entries()) rows.push_back({flag, value});
  return section("Settings", "", html_table(rows));
}

}  // namespace

std::string describe_task(const Problem& problem) {
  const data::TargetEncoding target = target_of(problem.encoding);
  return to_text(target.task == data::Task::kRegression
                     ? "regression"
                     : to_text("classification into ", target.labels.size(), " classes"),
                 " from ", problem.train->get(0).input.size(), " inputs");
}

std::string report_html(const Report& report) {
  const Problem& problem = report.problem;
  const data::TargetEncoding target = target_of(problem.encoding);
  const bool has_classes = target.task == data::Task::kClassification;
  const std::string& file = report.files.data;
  const std::string title =
      "Training on " +
      (file.empty() ? "synthetic samples" : std::filesystem::path(file).filename().string());
  const auto pair = [](const std::string& html) { return element("div class=\"pair\"", html); };

  std::string html = element("h1", escaped(title));
  const std::string validated =
      problem.validation ? to_text(", validated on ", (*problem.validation)->size()) : "";
  html += element("p", to_text("A ", describe_task(problem), ", trained on ", problem.train->size(),
                               " rows", validated, " and tested on ", problem.test->size(),
                               report.files.test.empty() ? " that were held out." : "."));
  html += figures(report);
  html += pair(section("Loss", "For training, the mean over each epoch's steps.",
                       curves(report.result, "loss")) +
               section(has_classes ? "Accuracy" : "Root mean square error",
                       "After each epoch. For training, on a fixed sample of its rows.",
                       curves(report.result, has_classes ? "accuracy" : "rmse")));
  html += has_classes ? confusion_matrix(report.seen, target.labels)
                      : section("Predictions", "Of test rows. A perfect one lies on the diagonal.",
                                scatter_chart(report.seen.actual, report.seen.predicted));
  html += expert_usage(report.seen) + notices(problem) + columns(problem.encoding);
  html +=
      pair(settings(report) + section("Model", "", element("pre", escaped(report.model.layers))));
  return html_page(title, html);
}

}  // namespace reel::cli
