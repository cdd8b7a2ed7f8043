#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "reel/training/data/table.h"

// What the readers and the encodings know of a table, beyond its public face.
namespace reel::internal {

inline constexpr std::size_t kMaxColumns = 10'000;

// How many columns there are before any that end the table with no name and no values.
std::size_t filled_columns(const data::Table& table);

// `Table::number`, whose error ends with `advice`.
double number_at(const data::Table& table, std::int64_t row, std::size_t column,
                 std::string_view advice);

// For messages: `train.csv` and `column "age"`.
std::string title_of(const data::Table& table);
std::string label_of(const data::Table& table, std::size_t column);

// What is known of a file before it is read.
struct TableHints {
  // The columns of the table that a model was trained on. With these, a first row is a header only
  // if it has some of them or cannot be data.
  std::optional<std::vector<std::string>> names;
  // That table's decimal mark, for a file whose own numbers leave it open.
  std::optional<char> decimal_mark;
  // A column that the table has. The first full row that names it is the header.
  std::string column;
};

data::Table read_hinted_table(const std::filesystem::path& path, const data::TableOptions& options,
                              const TableHints& hints);

}  // namespace reel::internal
