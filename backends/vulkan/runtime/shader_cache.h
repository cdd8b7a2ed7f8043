#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

// Compiled shaders on disk, a file to each. A file is replaced whole, so processes can share the
// folder. One that is damaged counts as missing, and a folder that cannot be written as empty.
namespace reel::internal::vulkan {

struct CachedShader {
  std::vector<std::uint32_t> spirv;
  std::string pipeline;  // The data of a VkPipelineCache that holds this one.
};

// `key` is all that the shader was made from.
std::optional<CachedShader> load_shader(const std::string& key);
void store_shader(const std::string& key, const CachedShader& shader);

}  // namespace reel::internal::vulkan
