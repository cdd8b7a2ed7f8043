#include "reel/graph/json/weights_file.h"

#include <fstream>
#include <system_error>

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>

#include "reel/core/base/files/checksum.h"
#include "reel/core/base/files/file.h"
#include "reel/core/base/files/json.h"

namespace reel::internal {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kChecksumDigits = 8;
constexpr std::size_t kHeadBytes = 4096;
constexpr std::size_t kChunkBytes = 1 << 16;

std::string checksum_of(const std::function<void(const WriteBytes& write)>& produce) {
  Checksum sum;
  produce([&](std::string_view bytes) { sum.add(bytes); });
  return sum.text();
}

std::string next_bytes(std::istream& file, std::size_t most) {
  std::string bytes(most, '\0');
  bytes.resize(file.read(bytes.data(), std::ssize(bytes)).gcount());
  return bytes;
}

// A graph names its weights near its start.
std::string head_of(const fs::path& graph) { return first_bytes(graph, kHeadBytes); }

std::string name_for(const fs::path& graph, std::string_view checksum) {
  std::error_code unknown;
  return absl::StrCat(fs::weakly_canonical(graph, unknown).stem().string(), ".", checksum,
                      ".safetensors");
}

bool names(std::string_view head, const std::string& name) {
  return absl::StrContains(head, json_text(name));
}

}  // namespace

WeightsFile save_weights(const TensorMap& tensors, const fs::path& graph) {
  const auto produce = [&](const WriteBytes& write) { write_tensor_file({tensors}, write); };
  check_replaceable(graph);
  const std::string checksum = checksum_of(produce);
  const std::string name = name_for(graph, checksum);
  write_file(folder_of(graph) / name, produce);
  copy_access(graph, folder_of(graph) / name);
  return {name, checksum};
}

TensorMap load_weights(const WeightsFile& file, const fs::path& graph) {
  const fs::path path = file_beside(graph, file.name);
  TensorMap tensors = load_tensor_file(path).tensors;
  if (file.checksum.empty()) return tensors;
  const std::string found = checksum_of([&](const WriteBytes& write) {
    for (std::ifstream stream = open_file(path); stream;) write(next_bytes(stream, kChunkBytes));
  });
  if (found != file.checksum) {
    refuse(excerpt(file.name), " is damaged, or belongs to another graph: its CRC-32 is ", found,
           ", expected ", excerpt(file.checksum));
  }
  return tensors;
}

std::string own_weights_name(const fs::path& graph) {
  if (is_stream(graph)) return "";
  const std::string head = head_of(graph);
  const std::size_t end = head.find(".safetensors\"");
  if (end == std::string::npos || end < kChecksumDigits) return "";
  const std::string checksum = head.substr(end - kChecksumDigits, kChecksumDigits);
  if (checksum.find_first_not_of("0123456789abcdef") != std::string::npos) return "";
  const std::string name = name_for(graph, checksum);
  return names(head, name) ? name : "";
}

bool copy_needs_weights(const fs::path& graph, const std::string& name) {
  std::error_code error;
  const fs::path original = fs::weakly_canonical(graph, error);
  fs::directory_iterator file(folder_of(graph), error);
  for (; !error && file != fs::directory_iterator(); file.increment(error)) {
    if (names(head_of(*file), name) && fs::canonical(*file, error) != original) return true;
  }
  return static_cast<bool>(error);
}

void remove_unused_weights(const fs::path& graph, const std::string& name) {
  if (name.empty() || names(head_of(graph), name) || copy_needs_weights(graph, name)) return;
  std::error_code ignored;
  fs::remove(folder_of(graph) / name, ignored);
}

}  // namespace reel::internal
