#pragma once

#include <cstddef>
#include <filesystem>
#include <string_view>

#include <absl/functional/function_ref.h>

namespace reel::internal {

inline constexpr std::size_t kLongestLine = std::size_t{1} << 20;

// Calls `visit` with each line of a text file, gzipped or not, that is not blank. A line comes
// without its ending or a byte-order mark. Any failure, `visit`'s too, is a kFile error that starts
// with "path:line: ".
void for_each_line(const std::filesystem::path& path,
                   absl::FunctionRef<void(std::string_view)> visit);

}  // namespace reel::internal
