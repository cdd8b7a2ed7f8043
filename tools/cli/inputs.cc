#include "tools/cli/inputs.h"

#include <numeric>

#include <absl/functional/overload.h>

#include "reel/core/io/file.h"
#include "reel/training/data/input_file.h"
#include "reel/training/data/local_sample.h"

namespace reel::cli {

using namespace internal;

bool is_array_file(const std::filesystem::path& path) {
  // Looking into a pipe would use its bytes up.
  if (!std::filesystem::is_regular_file(path)) return false;
  const FileFormat format = InputFile(path).format();
  return format == FileFormat::kIdx || format == FileFormat::kNpy;
}

std::vector<std::int64_t> all_rows(std::int64_t count) {
  std::vector<std::int64_t> rows(count);
  std::iota(rows.begin(), rows.end(), 0);
  return rows;
}

data::Table read_table_like(const data::TableEncoding& encoding, const std::filesystem::path& path,
                            data::TableOptions options) {
  std::vector<std::string>& names = options.known_names.emplace();
  for (const data::ColumnEncoding& column : encoding.columns) {
    if (encoding.has_names) names.push_back(column.name);
  }
  // A point is also what a table with no fractions has, so it settles nothing.
  if (encoding.decimal_mark == ',') options.known_decimal_mark = ',';
  data::Table table = data::read_table(path, options);
  if (table.has_names() != encoding.has_names) {
    table.notices.push_back(to_text(path.string(), ": columns go by position, since ",
                                    table.has_names() ? "the training table" : "it",
                                    " has no header"));
  }
  return table;
}

Tensor encode_array(const data::ArrayEncoding& encoding, const Tensor& array,
                    const std::filesystem::path& path) {
  return with_context([&] { return path.string(); }, [&] { return data::encode(encoding, array); });
}

Tensor as_sample_rows(const Tensor& array, std::int64_t width, const std::filesystem::path& path) {
  return encode_array({.shape = {width}, .scalings = {data::Scaling()}}, array, path);
}

data::TargetEncoding target_of(const data::Encoding& encoding) {
  const auto of_samples = [](data::SampleEncoding) {
    data::TargetEncoding outcomes;
    for (int i = 0; i < data::kOutcomeCount; ++i) outcomes.labels.push_back(std::to_string(i));
    return outcomes;
  };
  return std::visit(absl::Overload{of_samples, [](const auto& other) { return other.target; }},
                    encoding);
}

}  // namespace reel::cli
