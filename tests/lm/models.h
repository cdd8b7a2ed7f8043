#pragma once

#include <filesystem>
#include <functional>
#include <string>

#include <nlohmann/json.hpp>

#include "reel/lm.h"
#include "tests/support.h"

// The small models and tokenizers of golden/, and changed copies of them.
namespace reel {

std::filesystem::path golden_path(const std::string& name);

// A copy of a folder, in which `change` has been applied to one of its JSON files.
std::filesystem::path changed_folder(const std::string& folder, const std::string& file,
                                     const std::function<void(nlohmann::json&)>& change);

// A copy of llama.gguf, to which `change` has been applied.
std::filesystem::path changed_gguf(const std::function<void(Gguf&)>& change);

// Puts each of the file's matrices into that format.
void quantize_matrices(Gguf& file, Quantization format);

}  // namespace reel
