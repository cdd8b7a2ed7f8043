#include "reel/tools/cli/graph/output_list.h"

#include <fstream>
#include <map>
#include <set>
#include <string>

#include "reel/core/base/files/checksum.h"
#include "reel/core/base/files/file.h"
#include "reel/core/io/npy.h"
#include "reel/core/tensor/tensor_data.h"

namespace reel::cli {
namespace {

namespace fs = std::filesystem;
using namespace internal;

// A line of the list is a checksum, a space and a file's name, which has no control characters.
using Checksums = std::map<std::string, std::set<std::string>>;
constexpr const char* kListFile = ".reel-outputs";

std::string checksum_of(const Tensor& tensor) {
  return Checksum(bytes_of(tensor, "graph run")).text();
}

Checksums read_list(const fs::path& folder) {
  Checksums list;
  std::ifstream file(folder / kListFile);
  for (std::string checksum, name; std::getline(file, checksum, ' ') && std::getline(file, name);)
    list[name].insert(checksum);
  return list;
}

void write_list(const fs::path& folder, const Checksums& list) {
  std::string text;
  for (const auto& [name, checksums] : list) {
    for (const std::string& checksum : checksums) text += to_text(checksum, ' ', name, '\n');
  }
  write_file(folder / kListFile, text);
}

bool is_listed(const fs::path& file, const Checksums& list) {
  const auto found = list.find(file.filename());
  try {
    return found != list.end() && found->second.contains(checksum_of(load_npy(file)));
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kFile) throw;
    return false;
  }
}

}  // namespace

void check_earlier_outputs(const fs::path& folder, const std::vector<fs::path>& files) {
  const Checksums list = read_list(folder);
  for (const fs::path& file : files) {
    if (!fs::exists(file) || is_stream(file) || fs::is_empty(file) || is_listed(file, list))
      continue;
    fail_file(file, "it is not listed as an output of reel graph run, and so it is not replaced; ",
              "move it, or choose another --out");
  }
}

// Meanwhile the list has each file's old checksum and its new one, so it is right after a kill.
void save_outputs(const fs::path& folder, const std::vector<fs::path>& files,
                  const std::vector<Tensor>& outputs) {
  Checksums meanwhile = read_list(folder);
  Checksums afterwards = meanwhile;
  for (std::size_t i = 0; i < files.size(); ++i) {
    const std::string checksum = checksum_of(outputs[i]);
    meanwhile[files[i].filename()].insert(checksum);
    afterwards[files[i].filename()] = {checksum};
  }
  write_list(folder, meanwhile);
  for (std::size_t i = 0; i < files.size(); ++i) save_npy(outputs[i], files[i]);
  if (afterwards != meanwhile) write_list(folder, afterwards);
}

}  // namespace reel::cli
