#pragma once

#include <filesystem>

namespace reel::cli {

// Whether `file`, which has the name of one of a run's files, holds what Reel writes under that
// name. An empty file counts, since nothing is lost with it.
bool is_written_by_reel(const std::filesystem::path& file);

}  // namespace reel::cli
