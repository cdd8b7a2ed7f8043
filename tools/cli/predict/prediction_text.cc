#include "reel/tools/cli/predict/prediction_text.h"

#include <algorithm>
#include <cmath>

#include <absl/strings/match.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>

#include "reel/tools/cli/common/json_line.h"
#include "reel/training/tables/dates.h"
#include "reel/training/tables/text/amounts.h"

namespace reel::cli {
namespace {

using namespace internal;

// A spreadsheet would run a cell that starts as a formula does, unless an apostrophe comes first.
// Some split lines at semicolons or tabs, so those are quoted too.
std::string csv_cell(std::string text) {
  if (!text.empty() && absl::StrContains("=+-@\t\r", text[0]) && !parse_number(text, '.'))
    text.insert(0, 1, '\'');
  if (text.find_first_of(",;\"\t\r\n") == std::string::npos) return text;
  return '"' + absl::StrReplaceAll(text, {{"\"", "\"\""}}) + '"';
}

std::string csv_line(std::vector<std::string> cells) {
  std::ranges::transform(cells, cells.begin(), csv_cell);
  return absl::StrJoin(cells, ",") + '\n';
}

std::string decimal(double number) { return absl::StrFormat("%.7g", number); }

// With enough digits for what f32 can tell apart, however far the mean is from zero.
std::string unscaled(float output, const data::Scaling& scaling, data::Notation::Kind quantity) {
  const double value = output * scaling.deviation + scaling.mean;
  if (quantity == data::Notation::Kind::kDate) return date_text(value);
  if (quantity == data::Notation::Kind::kTime) return time_text(value);
  const double spread = std::log10(1 + std::abs(scaling.mean) / scaling.deviation);
  return absl::StrFormat("%.*g", std::min(7 + static_cast<int>(spread), 17), value);
}

}  // namespace

std::string PredictionText::header() const {
  if (is_json) return "";
  std::vector<std::string> names = copied;
  names.emplace_back("prediction");
  for (const std::string& label : target.labels) names.push_back("probability_" + label);
  for (std::size_t i = 0; i < auxiliaries; ++i) names.push_back(to_text("auxiliary_", i));
  return csv_line(names);
}

std::string PredictionText::row(const std::vector<std::string>& cells,
                                std::span<const float> outputs) const {
  const std::size_t classes = target.labels.size();
  const bool is_number = target.task == data::Task::kRegression;
  const std::string prediction =
      is_number ? unscaled(outputs[0], target.scaling, quantity)
                : target.labels[std::ranges::max_element(outputs.first(classes)) - outputs.begin()];
  std::vector<std::string> numbers;
  for (const float output : outputs.first(classes + auxiliaries))
    numbers.push_back(decimal(output));

  if (!is_json) {
    std::vector<std::string> all = cells;
    all.push_back(prediction);
    all.insert(all.end(), numbers.begin(), numbers.end());
    return csv_line(all);
  }
  JsonLine line;
  JsonLine columns;
  JsonLine probabilities;
  for (std::size_t i = 0; i < cells.size(); ++i) columns.add(copied[i], json_string(cells[i]));
  for (std::size_t i = 0; i < classes; ++i) probabilities.add(target.labels[i], numbers[i]);
  if (!cells.empty()) line.add("columns", columns.text());
  const bool is_bare = is_number && quantity == data::Notation::Kind::kNumber;
  line.add("prediction", is_bare ? prediction : json_string(prediction));
  if (!is_number) line.add("probabilities", probabilities.text());
  if (auxiliaries > 0)
    line.add("auxiliary", '[' + absl::StrJoin(std::span(numbers).last(auxiliaries), ", ") + ']');
  return line.text() + '\n';
}

}  // namespace reel::cli
