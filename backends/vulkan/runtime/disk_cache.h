#pragma once

#include <optional>
#include <string>
#include <string_view>

// Compiled shaders and tuned choices on disk, a file to each. A file is replaced whole, so
// processes can share the folder. One that is damaged counts as missing, and a folder that cannot
// be written as empty. Past a limit, the oldest files are removed.
namespace reel::internal::vulkan {

// `key` is all that the value was made from.
std::optional<std::string> load_cached(const std::string& key);
void store_cached(const std::string& key, std::string_view value);

}  // namespace reel::internal::vulkan
