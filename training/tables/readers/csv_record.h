#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace reel::internal {

// What to do about a quote that does not seem to open a quoted cell.
inline constexpr std::string_view kQuoteAdvice =
    "; if quotes are ordinary characters in this file, say so (--no-quotes)";

// How a file's cells are delimited.
struct CsvDialect {
  char separator = ',';
  bool quotes = true;
};

// One row of delimited text, as RFC 4180 has it, but with the spaces round each cell dropped.
struct CsvRecord {
  // Takes its next line, and returns whether that was its last. Throws kFile, without the place.
  bool add_line(std::string_view text, CsvDialect dialect);

  // How many cells there are up to the last that is not empty.
  std::size_t filled() const;

  // How far its lines, if it has several, would be rows of `columns` cells but for two stray
  // quotes: by their number of cells, or by having numbers in the same columns as well.
  enum class Likeness : std::uint8_t { kNone, kInWidth, kInNumbers };
  Likeness likeness_to_rows(char separator, std::size_t columns) const;

  std::int64_t line = 0;  // Its first.
  std::vector<std::string> cells;
  std::vector<bool> quoted;        // For each cell.
  std::vector<std::string> lines;  // As the file has them, if there are several.
  bool is_in_quotes = false;
  std::size_t bytes = 0;
};

}  // namespace reel::internal
