#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include <absl/strings/ascii.h>

#include "reel/core/io/file.h"

namespace reel::cli {

// In lower case, with its dot.
inline std::string extension_of(const std::filesystem::path& path) {
  return absl::AsciiStrToLower(path.extension().string());
}

// Throws kFile with `cause` if `output` is the file `input`, by whatever name.
inline void check_distinct(const std::filesystem::path& output, const std::filesystem::path& input,
                           std::string_view cause) {
  if (std::error_code absent; std::filesystem::equivalent(output, input, absent))
    internal::fail_file(output, cause);
}

}  // namespace reel::cli
