#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "reel/core/tensor/tensor.h"

namespace reel::internal {
struct TableAccess;
}  // namespace reel::internal

namespace reel::data {

// The order of day, month and year in a date such as 01/02/03.
enum class DateOrder : std::uint8_t { kDayFirst, kMonthFirst, kYearFirst };

// Takes a line that says what was left out of a file, or was not known in it.
using NoticeHandler = std::function<void(const std::string& notice)>;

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

  // A whole column as `[rows]` of a floating-point dtype, with NaN where a cell is missing. Dates
  // are days since 1970, and times are seconds since midnight. Throws kFile if its units differ.
  Tensor numbers(std::string_view column, DType dtype = DType::kF32) const;

  // For messages: `train.csv:1042: column "age"`.
  std::string place(std::int64_t row, std::size_t column) const;

  // How its numbers are written.
  char decimal_mark = '.';
  // The order of its dates' parts. If this is unset, each column's own dates must show it.
  std::optional<DateOrder> date_order;
  // Cells that are missing, beside empty ones. A number here matches however it is written.
  std::vector<std::string> missing_markers;
  // Whether NA, N/A, NaN, ?, null and #N/A are missing too.
  bool default_missing = true;
  // What its reader left out.
  std::vector<std::string> notices;

 private:
  friend struct internal::TableAccess;

  std::string source_;
  std::vector<std::string> names_;
  std::vector<bool> unnamed_;
  bool has_names_ = false;
  std::size_t filled_columns_ = 0;
  std::string text_;
  std::vector<std::size_t> starts_ = {0};  // Of each cell in the text, and then its end.
  std::vector<bool> quoted_;
  std::vector<std::int64_t> lines_;
  std::map<std::size_t, std::int64_t> first_blobs_;  // A row, for each column that has a BLOB.
};

// Whatever is left unset is worked out from the file.
struct TableOptions {
  std::optional<char> separator = {};  // A space stands for any run of spaces and tabs.
  std::optional<bool> header = {};
  std::optional<char> decimal_mark = {};
  std::vector<std::string> missing_markers = {};
  std::string table = {};     // Which table or view of a database.
  std::string encoding = {};  // Of text that is not UTF-8, by a name that `iconv --list` gives.
  // Whether quotes enclose cells. If this is unset they do, unless they seem to swallow rows.
  std::optional<bool> quotes = {};
  std::optional<DateOrder> date_order = {};
  bool default_missing = true;   // As `Table::default_missing`.
  NoticeHandler on_notice = {};  // Without one, notices go to stderr.
};

// Reads delimited text, gzipped or not, or a table of an SQLite database, which it opens read-only.
// Throws kFile with the file, the line and the cause.
Table read_table(const std::filesystem::path& path, const TableOptions& options = {});

}  // namespace reel::data
