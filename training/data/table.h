#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "reel/core/tensor.h"

namespace reel::internal {
struct TableAccess;
}  // namespace reel::internal

namespace reel::data {

// Rows of text cells that know where they came from.
class Table {
 public:
  // Messages call a row `source` and then its line. A name that is empty becomes the column's
  // number, and one that is taken gets ".1", ".2" and so on.
  explicit Table(const std::vector<std::string>& names, std::string source = "row ");

  // There must be a cell for each column. Without a line, it is the row's number.
  void add_row(const std::vector<std::string>& cells, std::optional<std::int64_t> line = {});

  // How many rows there are, and what the columns are called.
  std::int64_t rows() const { return std::ssize(lines_); }
  const std::vector<std::string>& names() const { return names_; }
  // False if every name was empty.
  bool has_names() const { return has_names_; }

  // A column's position from 0, by its name, or failing that by its name in another case or its
  // number from 1.
  std::optional<std::size_t> find(std::string_view column) const;
  // The same, but throws kFile and lists the names.
  std::size_t position_of(std::string_view column) const;

  // A cell's text, whether that marks it as missing, and its number if it is one.
  std::string_view cell(std::int64_t row, std::size_t column) const;
  bool is_missing(std::int64_t row, std::size_t column) const;
  std::optional<double> try_number(std::int64_t row, std::size_t column) const;
  // Throws kFile unless it is a finite number that f32 can hold.
  double number(std::int64_t row, std::size_t column) const;

  // A whole column as `[rows]` of a floating-point dtype, with NaN where a cell is missing.
  Tensor numbers(std::string_view column, DType dtype = DType::kF32) const;

  // For messages: `train.csv:1042: column "age"`.
  std::string place(std::int64_t row, std::size_t column) const;

  // How its numbers are written.
  char decimal_mark = '.';
  // Cells that are missing, beside empty ones, NA, N/A, NaN, ?, null and #N/A.
  std::vector<std::string> missing_markers;
  // What its reader left out.
  std::vector<std::string> notices;

 private:
  friend struct internal::TableAccess;

  std::string source_;
  std::vector<std::string> names_;
  bool has_names_ = false;
  std::size_t filled_columns_ = 0;
  std::string text_;
  std::vector<std::size_t> starts_ = {0};  // Of each cell in the text, and then its end.
  std::vector<std::int64_t> lines_;
};

// Whatever is left unset is worked out from the file.
struct TableOptions {
  std::optional<char> separator = {};  // A space stands for any run of spaces and tabs.
  std::optional<bool> header = {};
  std::optional<char> decimal_mark = {};
  std::vector<std::string> missing_markers = {};
  std::string table = {};  // Which table or view of a database.
};

// Reads delimited text, gzipped or not, or a table of an SQLite database, which it opens read-only.
// Throws kFile with the file, the line and the cause.
Table read_table(const std::filesystem::path& path, const TableOptions& options = {});

}  // namespace reel::data
