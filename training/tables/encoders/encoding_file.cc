// An encoding as JSON, which docs/data.md describes.

#include <algorithm>
#include <array>

#include "reel/core/base/files/file.h"
#include "reel/core/base/files/json.h"
#include "reel/core/base/map_each.h"
#include "reel/training/tables/array_file.h"
#include "reel/training/tables/dates.h"
#include "reel/training/tables/encoding.h"

namespace reel::data {
namespace {

using namespace internal;
using Kind = ColumnEncoding::Kind;

constexpr int kVersion = 2;

// In the order of the variant, and of the enums.
constexpr std::array kInputs = {"samples", "table", "arrays"};
constexpr std::array kTasks = {"classification", "regression"};
constexpr std::array kDecimalMarks = {".", ","};
constexpr std::array kNotations = {"number", "date", "time"};
constexpr std::array kKinds = {"numeric", "categorical", "target",
                               "ignored", "identifier",  "constant"};

Json written(const Scaling& scaling) {
  return {{"mean", scaling.mean}, {"deviation", scaling.deviation}};
}

Json written(const TargetEncoding& target) {
  Json json =
      target.task == Task::kRegression ? written(target.scaling) : Json{{"labels", target.labels}};
  json["task"] = kTasks[static_cast<int>(target.task)];
  return json;
}

Json written(const Notation& notation) {
  Json json = {{"kind", kNotations[static_cast<int>(notation.kind)]}};
  if (!notation.unit.empty()) json["unit"] = notation.unit;
  if (!notation.marks.empty()) json["marks"] = notation.marks;
  if (notation.date_order) json["order"] = kDateOrderNames[static_cast<int>(*notation.date_order)];
  return json;
}

Json written(const ColumnEncoding& column) {
  Json json = column.kind == Kind::kNumeric ? written(column.scaling) : Json::object();
  json["name"] = column.name;
  json["kind"] = kKinds[static_cast<int>(column.kind)];
  if (column.kind == Kind::kCategorical) json["categories"] = column.categories;
  if (column.notation) json["notation"] = written(*column.notation);
  if (column.inputs() == 0) return json;
  json["has_other"] = column.has_other;
  json["missing_share"] = column.missing_share;
  return json;
}

Json written(const SampleEncoding& /*encoding*/) { return Json::object(); }

Json written(const TableEncoding& encoding) {
  return {{"columns", map_each(encoding.columns, [](const auto& entry) { return written(entry); })},
          {"has_names", encoding.has_names},
          {"missing_markers", encoding.missing_markers},
          {"default_missing", encoding.default_missing},
          {"decimal_mark", std::string(1, encoding.decimal_mark)},
          {"target", written(encoding.target)}};
}

Json written(const ArrayEncoding& encoding) {
  return {
      {"shape", std::vector(encoding.shape.begin(), encoding.shape.end())},
      {"scalings", map_each(encoding.scalings, [](const auto& entry) { return written(entry); })},
      {"target", written(encoding.target)}};
}

// The position, among `names`, of the word under `key`.
std::size_t choice(const Json& json, const char* key, std::span<const char* const> names) {
  const auto found = std::find(names.begin(), names.end(), as_string(member(json, key), key));
  if (found == names.end())
    fail_expected(member(json, key), key, to_text("a word such as \"", names[0], '"'));
  return found - names.begin();
}

std::vector<std::string> texts(const Json& json, const char* key) {
  return map_each(as_array(member(json, key), key),
                  [&](const Json& text) { return as_string(text, key); });
}

Scaling read_scaling(const Json& json) {
  const Scaling scaling{as_real(member(json, "mean"), "mean"),
                        as_real(member(json, "deviation"), "deviation")};
  if (scaling.deviation <= 0) fail_expected(scaling.deviation, "deviation", "more than 0");
  return scaling;
}

TargetEncoding read_target(const Json& json) {
  const auto task = static_cast<Task>(choice(json, "task", kTasks));
  if (task == Task::kRegression) return {task, {}, read_scaling(json)};
  return {task, texts(json, "labels")};
}

Notation read_notation(const Json& json) {
  Notation notation{static_cast<Notation::Kind>(choice(json, "kind", kNotations))};
  if (json.contains("unit")) notation.unit = as_string(member(json, "unit"), "unit");
  if (json.contains("marks")) notation.marks = as_string(member(json, "marks"), "marks");
  if (json.contains("order"))
    notation.date_order = kDateOrders[choice(json, "order", kDateOrderNames)];
  return notation;
}

ColumnEncoding read_column(const Json& json) {
  ColumnEncoding column{as_string(member(json, "name"), "name"),
                        static_cast<Kind>(choice(json, "kind", kKinds))};
  if (column.kind == Kind::kNumeric) column.scaling = read_scaling(json);
  if (column.kind == Kind::kCategorical) column.categories = texts(json, "categories");
  if (json.contains("notation")) column.notation = read_notation(member(json, "notation"));
  if (column.inputs() == 0) return column;
  column.has_other = as_bool(member(json, "has_other"), "has_other");
  if (json.contains("missing_share")) {
    column.missing_share = as_real(member(json, "missing_share"), "missing_share");
  } else if (column.has_other || std::ranges::count(column.categories, "") > 0) {
    column.missing_share = 1;  // Version 1 tells only that some cells may have been missing.
  }
  return column;
}

Encoding read_encoding(const Json& json) {
  expect_version(json, kVersion);
  const std::string_view input = kInputs[choice(json, "input", kInputs)];
  if (input == "samples") return SampleEncoding{};
  const TargetEncoding target = read_target(member(json, "target"));
  if (input == "table") {
    return TableEncoding{map_each(as_array(member(json, "columns"), "columns"), read_column),
                         as_bool(member(json, "has_names"), "has_names"),
                         texts(json, "missing_markers"),
                         target,
                         *kDecimalMarks[choice(json, "decimal_mark", kDecimalMarks)],
                         !json.contains("default_missing") ||
                             as_bool(member(json, "default_missing"), "default_missing")};
  }
  ArrayEncoding encoding{as_integers(member(json, "shape"), "shape"),
                         map_each(as_array(member(json, "scalings"), "scalings"), read_scaling),
                         target};
  if (std::ssize(encoding.scalings) != (encoding.shape.size() == 1 ? encoding.shape[0] : 1))
    refuse(encoding.scalings.size(), " scalings do not suit the shape ", encoding.shape);
  return encoding;
}

}  // namespace

void save_encoding(const Encoding& encoding, const std::filesystem::path& path) {
  Json json = std::visit([](const auto& kind) { return written(kind); }, encoding);
  json["version"] = kVersion;
  json["input"] = kInputs[encoding.index()];
  write_file(path, json_text(json, 2) + '\n');
}

Encoding load_encoding(const std::filesystem::path& path) {
  const std::string text = read_bytes(path);
  return in_file(path, [&] { return read_encoding(parse_json(text)); });
}

}  // namespace reel::data
