#include "reel/training/tables/readers/sample_file.h"

#include <algorithm>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>

#include "reel/core/base/files/file.h"
#include "reel/training/tables/readers/sample_rows.h"
#include "reel/training/tables/table_readers.h"
#include "reel/training/tables/text/cells.h"
#include "reel/training/tables/text/line_reader.h"

namespace reel::data {
namespace {

using namespace internal;

// Whether the first character that counts opens an object or a list, or an early line an object.
bool holds_json(InputFile& file) {
  if (file.format() != FileFormat::kText) return false;
  if (absl::StrContains(file.buffer(), "\n{\"")) return true;
  const std::size_t first = file.buffer().find_first_not_of(" \t\r\n\xEF\xBB\xBF");
  return first != std::string::npos && absl::StrContains("{[", file.buffer()[first]);
}

SampleSet read_json_lines(InputFile& file, bool with_labels) {
  SampleSet set;
  LineReader lines(file);
  while (const std::optional<std::string_view> line = lines.next()) {
    const std::string_view text = absl::StripAsciiWhitespace(*line);
    if (text.empty()) continue;
    with_context([&] { return lines.place(); },
                 [&] {
                   if (!text.starts_with('{')) {
                     refuse("expected JSON Lines, with a whole object on each line, not ",
                            in_quotes(text));
                   }
                   const Json sample = parse_json(*line);
                   set.samples.push_back(
                       {read_numbers(member(sample, "features"), "features", kFeatureCount)});
                   if (with_labels)
                     set.samples.back().labels =
                         read_numbers(member(sample, "labels"), "labels", kLabelCount);
                 });
  }
  return set;
}

// Of a database's tables, the one called `role`, or else the only one that has the key. Or "".
std::string likely_table(InputFile& file, std::string_view role, const std::string& key) {
  if (file.format() != FileFormat::kSqlite) return "";
  const Database database(file);
  std::vector<std::string> keyed;
  for (const std::string& table : database.tables()) {
    if (absl::EqualsIgnoreCase(table, role)) return table;
    if (std::ranges::count(database.columns(table), key) > 0) keyed.push_back(table);
  }
  return keyed.size() == 1 ? keyed[0] : "";
}

SampleSet read_any_format(const std::filesystem::path& path, const SampleOptions& options) {
  InputFile file(path, options.table.encoding);
  if (holds_json(file)) {
    if (!options.label_file.empty())
      fail_file(path, "JSON Lines cannot be joined to a file of labels");
    return read_json_lines(file, options.with_labels);
  }
  const auto read = [&](InputFile& from, const std::string& name, std::string_view role) {
    TableOptions how = options.table;
    how.table = name.empty() ? likely_table(from, role, options.key) : name;
    return read_table_from(from, how, {.keeps_every_record = !options.with_labels});
  };
  const Table features = read(file, options.table.table, "features");
  if (!options.with_labels) return samples_of(features, options);
  if (!options.label_file.empty()) {
    InputFile label_file(options.label_file, options.table.encoding);
    return join_samples(features, read(label_file, options.label_table, "labels"), options);
  }
  const bool has_label_table =
      file.format() == FileFormat::kSqlite &&
      (!options.label_table.empty() ||
       (features.find(options.key) &&
        absl::EqualsIgnoreCase(likely_table(file, "labels", options.key), "labels")));
  return has_label_table
             ? join_samples(features, read(file, options.label_table, "labels"), options)
             : samples_of(features, options);
}

}  // namespace

SampleSet read_sample_set(const std::filesystem::path& path, const SampleOptions& options) {
  return within_memory(path, [&] { return read_any_format(path, options); });
}

std::vector<LocalSample> read_samples(const std::filesystem::path& path) {
  return read_sample_set(path).samples;
}

}  // namespace reel::data
