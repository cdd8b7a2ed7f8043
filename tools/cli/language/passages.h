#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

#include "reel/tools/cli/language/corpus.h"

namespace reel::cli {

// The examples of a file, of which there is at least one. Text is cut into stretches, and each line
// of JSON Lines is one. `context` is the model's.
std::vector<Passage> read_passages(const std::filesystem::path& path, const TextFlags& flags,
                                   const lm::Tokenizer& tokenizer, std::int64_t context);

}  // namespace reel::cli
