// A file is a checksum of the rest, the key, a zero byte and the value.

#include "reel/backends/vulkan/runtime/disk_cache.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "reel/backends/vulkan/runtime/settings.h"
#include "reel/core/base/files/checksum.h"
#include "reel/core/base/files/file.h"

namespace reel::internal::vulkan {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t kUsualCacheBytes = std::int64_t{256} << 20;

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

std::string checksum_of(std::string_view body) {
  const std::uint32_t sum = Checksum(body).value();
  return {reinterpret_cast<const char*>(&sum), sizeof sum};
}

// What follows the checksum, if that is right.
std::optional<std::string> read_checked(const fs::path& path) {
  std::ostringstream file;
  file << std::ifstream(path, std::ios::binary).rdbuf();
  const std::string_view bytes = file.view();
  if (bytes.size() <= sizeof(std::uint32_t)) return {};
  std::string body(bytes.substr(sizeof(std::uint32_t)));
  return bytes.starts_with(checksum_of(body)) ? std::optional(std::move(body)) : std::nullopt;
}

// The folder may be one that holds other things too, so a file goes only if it has a name and a
// checksum as these have.
void prune(std::int64_t limit) {
  std::vector<std::tuple<fs::file_time_type, std::int64_t, fs::path>> files;
  std::int64_t total = 0;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder())) {
    if (entry.path().filename().string().find_first_not_of("0123456789abcdef") != std::string::npos)
      continue;
    std::error_code is_gone;
    const auto bytes = static_cast<std::int64_t>(entry.file_size(is_gone));
    if (is_gone) continue;
    files.emplace_back(entry.last_write_time(is_gone), bytes, entry.path());
    total += bytes;
  }
  std::ranges::sort(files);
  for (const auto& [time, bytes, path] : files) {
    if (total <= limit) return;
    if (read_checked(path)) fs::remove(path);
    total -= bytes;
  }
}

}  // namespace

std::optional<std::string> load_cached(const std::string& key) {
  if (folder().empty()) return {};
  const std::optional<std::string> body = read_checked(path_of(key));
  if (!body || !body->starts_with(key + '\0')) return {};
  return body->substr(key.size() + 1);
}

void store_cached(const std::string& key, std::string_view value) {
  if (folder().empty()) return;
  const std::int64_t limit = mebibytes_setting("REEL_SHADER_CACHE_MIB").value_or(kUsualCacheBytes);
  const std::string body = key + '\0' + std::string(value);
  // A process prunes before its first file, and again each time that it has written an eighth of
  // the limit.
  static constinit std::atomic<std::int64_t> room = 0;
  try {
    fs::create_directories(folder());
    if (room.fetch_sub(std::ssize(body)) < std::ssize(body)) {
      room = limit / 8 - std::ssize(body);
      prune(limit - limit / 8);
    }
    write_file(path_of(key), checksum_of(body) + body);
  } catch (const std::runtime_error&) {
    return;  // It is made again next time.
  }
}

}  // namespace reel::internal::vulkan
