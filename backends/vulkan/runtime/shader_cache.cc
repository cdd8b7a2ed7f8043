// A file is a Header, the key, the SPIR-V and the pipeline's data.

#include "reel/backends/vulkan/runtime/shader_cache.h"

#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <span>
#include <sstream>

#include "reel/core/base/files/checksum.h"
#include "reel/core/base/files/file.h"

namespace reel::internal::vulkan {
namespace {

namespace fs = std::filesystem;

struct Header {
  std::uint32_t checksum;  // Of all that follows it.
  std::uint32_t spirv_words;
};

// Empty where there is to be no cache.
fs::path folder() {
  if (const char* chosen = std::getenv("REEL_SHADER_CACHE")) return chosen;
  for (const auto& [variable, below] :
       {std::pair("XDG_CACHE_HOME", "reel/shaders"), {"HOME", ".cache/reel/shaders"}}) {
    if (const char* root = std::getenv(variable); root != nullptr && *root != '\0')
      return fs::path(root) / below;
  }
  return {};
}

fs::path path_of(const std::string& key) {
  return folder() / to_text(std::hex, std::hash<std::string>()(key));
}

}  // namespace

std::optional<CachedShader> load_shader(const std::string& key) {
  if (folder().empty()) return {};
  std::ostringstream file;
  file << std::ifstream(path_of(key), std::ios::binary).rdbuf();
  std::string_view rest = file.view();
  Header header{};
  if (rest.size() < sizeof header) return {};
  std::memcpy(&header, rest.data(), sizeof header);
  if (header.checksum != Checksum(rest.substr(sizeof header.checksum)).value()) return {};
  rest.remove_prefix(sizeof header);
  const std::size_t spirv_bytes = header.spirv_words * sizeof(std::uint32_t);
  if (!rest.starts_with(key) || rest.size() < key.size() + spirv_bytes) return {};

  CachedShader shader{std::vector<std::uint32_t>(header.spirv_words),
                      std::string(rest.substr(key.size() + spirv_bytes))};
  std::memcpy(shader.spirv.data(), rest.data() + key.size(), spirv_bytes);
  return shader;
}

void store_shader(const std::string& key, const CachedShader& shader) {
  if (folder().empty()) return;
  const auto bytes_of = [](std::span<const std::uint32_t> words) {
    return std::string(reinterpret_cast<const char*>(words.data()), words.size_bytes());
  };
  const std::string body = bytes_of({{static_cast<std::uint32_t>(shader.spirv.size())}}) + key +
                           bytes_of(shader.spirv) + shader.pipeline;
  try {
    fs::create_directories(folder());
    write_file(path_of(key), bytes_of({{Checksum(body).value()}}) + body);
  } catch (const std::runtime_error&) {
    return;  // It is compiled again next time.
  }
}

}  // namespace reel::internal::vulkan
