#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <new>
#include <optional>
#include <string>
#include <string_view>

#include "reel/core/base/fail.h"
#include "reel/training/tables/table.h"

namespace reel::data {
struct TableEncoding;
}  // namespace reel::data

// What the readers and the encodings know of a table, beyond its public face.
namespace reel::internal {

inline constexpr std::size_t kMaxColumns = 10'000;

struct TableAccess {
  // Whether the file had the cell in quotes, or a database had it as text. A marker such as NA
  // that counts as quoted is a code, and is not missing.
  static bool is_quoted(const data::Table& table, std::int64_t row, std::size_t column) {
    return table.quoted_[row * table.names_.size() + column];
  }
  static void set_quoted(data::Table& table, std::int64_t row, std::size_t column, bool quoted) {
    table.quoted_[row * table.names_.size() + column] = quoted;
  }

  // Whether a header left the column's name empty.
  static bool is_unnamed(const data::Table& table, std::size_t column) {
    return table.has_names_ && table.unnamed_[column];
  }

  // The text of a BLOB's cell only describes it, so whatever uses a column checks it first.
  static void note_blob(data::Table& table, std::int64_t row, std::size_t column) {
    table.first_blobs_.emplace(column, row);
  }
  static void check_no_blobs(const data::Table& table, std::size_t column);

  // Drops all but the first `count` rows.
  static void keep_rows(data::Table& table, std::int64_t count);

  static std::size_t filled_columns(const data::Table& table) { return table.filled_columns_; }
  static std::string_view source(const data::Table& table) { return table.source_; }
  static std::int64_t line(const data::Table& table, std::int64_t row) { return table.lines_[row]; }
};

// How many columns there are before any that end the table with no name and no values.
inline std::size_t filled_columns(const data::Table& table) {
  return TableAccess::filled_columns(table);
}

// Whether the column is a row index by its header, which pandas and R leave empty. pandas calls
// it "Unnamed: 0" once it has read that back.
bool has_index_header(const data::Table& table, std::size_t column);

// For messages: `train.csv` and `column "age"`.
std::string title_of(const data::Table& table);
std::string label_of(const data::Table& table, std::size_t column);

// Gives `notice` to `handler`, or prints it on stderr if there is none.
void notify(const data::NoticeHandler& handler, const std::string& notice);

// Returns `read()`, whose own errors name `path` already. Only a lack of memory needs it added.
template <typename Read>
auto within_memory(const std::filesystem::path& path, const Read& read) {
  try {
    return read();
  } catch (const std::bad_alloc&) {
    fail(ErrorKind::kOutOfMemory, path.string(), ": out of memory");
  }
}

// What is known of a file before it is read.
struct TableHints {
  // A column that the table has. The first full row that names it is the header.
  std::string column;
  // The encoding of the table that a model was trained on, which this one should be like.
  const data::TableEncoding* training = nullptr;
  // Whether each record must become a row, as for predictions, even if it is empty or a footer.
  bool keeps_every_record = false;
};

// `read_table`, with hints.
data::Table read_hinted_table(const std::filesystem::path& path, const data::TableOptions& options,
                              const TableHints& hints);

}  // namespace reel::internal
