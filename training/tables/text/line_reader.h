#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "reel/training/tables/text/input_file.h"

namespace reel::internal {

inline constexpr std::size_t kLongestLine = std::size_t{1} << 20;

// The lines of a UTF-8 file, which may end in LF, CRLF or CR.
class LineReader {
 public:
  explicit LineReader(InputFile& file) : file_(file) {}

  // Without its ending or a byte-order mark, and good until the next call. Throws kFile with
  // "path:line: ".
  std::optional<std::string_view> next();

  // "path:line", of the latest line.
  std::string place() const;

 private:
  std::optional<std::string_view> cut_line();

  InputFile& file_;
  std::size_t start_ = 0;
  std::int64_t number_ = 0;
  bool has_more_ = true;
};

}  // namespace reel::internal
