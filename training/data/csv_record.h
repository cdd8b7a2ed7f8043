#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace reel::internal {

// One row of delimited text, as RFC 4180 has it, but with the spaces round each cell dropped.
struct CsvRecord {
  // Takes its next line, and returns whether that was its last. Throws kFile, without the place.
  bool add_line(std::string_view text, char separator);

  // How many cells there are up to the last that is not empty.
  std::size_t filled() const;

  std::int64_t line = 0;  // Its first.
  std::vector<std::string> cells;
  bool is_in_quotes = false;
  std::size_t bytes = 0;
};

}  // namespace reel::internal
