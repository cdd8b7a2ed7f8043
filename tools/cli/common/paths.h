#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include <absl/strings/ascii.h>

#include "reel/core/base/files/file.h"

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

// Throws kFile if `output` is one of `inputs`, a folder or a read-only file.
inline void check_output(const std::filesystem::path& output,
                         const std::vector<std::filesystem::path>& inputs) {
  for (const std::filesystem::path& input : inputs)
    check_distinct(output, input, "an output would replace this input; write it somewhere else");
  internal::check_replaceable(output);
}

}  // namespace reel::cli
