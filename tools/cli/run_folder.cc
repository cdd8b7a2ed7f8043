#include "tools/cli/run_folder.h"

#include <dirent.h>
#include <sys/file.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include <absl/cleanup/cleanup.h>

#include "reel/core/column.h"
#include "reel/core/io/file.h"
#include "reel/graph/weights_file.h"

namespace reel::cli {
namespace {

namespace fs = std::filesystem;
using namespace internal;

constexpr std::array kResults = {kWeightsFile, kModelFile, kStepFile, kEncodingFile, kReportFile};
constexpr std::array kProgress = {kCheckpointFile, kMetricsFile};
constexpr const char* kDraft = ".reel-draft";

}  // namespace

std::vector<fs::path> run_files(const fs::path& folder) {
  std::vector<fs::path> files = column(kProgress, [&](const char* file) { return folder / file; });
  for (const char* file : kResults) {
    files.push_back(folder / file);
    if (const std::string weights = own_weights_name(folder / file); !weights.empty())
      files.push_back(folder / weights);
  }
  return files;
}

RunFolder::RunFolder(fs::path path, bool resume, bool overwrite) : path_(std::move(path)) {
  make_folder(path_);
  lock();

  const bool has_checkpoint = fs::exists(path_ / kCheckpointFile);
  const auto check = [&](const char* file) {
    if (fs::is_directory(path_ / file)) fail_file(path_ / file, "cannot write: it is a folder");
    if (overwrite || (resume && has_checkpoint) || !fs::exists(path_ / file)) return;
    fail_file(path_, "it holds an earlier run's ", file,
              has_checkpoint ? "; carry that on (--resume), " : ", and no checkpoint; ",
              "replace it (--overwrite), or choose another --out");
  };
  std::ranges::for_each(kProgress, check);
  std::ranges::for_each(kResults, check);
  remove_drafts();
}

void RunFolder::lock() {
  DIR* folder = opendir(path_.c_str());
  if (folder == nullptr) fail_errno(path_, "cannot read");
  lock_.reset(folder, closedir);
  if (flock(dirfd(folder), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
    fail_file(path_, "another reel train is writing there");
}

// Those of a run that was killed.
void RunFolder::remove_drafts() const {
  fs::remove_all(path_ / kDraft);
  for (const fs::path& file : std::vector<fs::path>(fs::directory_iterator(path_), {})) {
    const std::string original = file.stem().stem().string();
    if (file.extension() == ".tmp" && std::ranges::count(kProgress, original) > 0) fs::remove(file);
  }
}

void RunFolder::save(const std::function<void(const fs::path& draft)>& write) const {
  const fs::path draft = path_ / kDraft;
  fs::create_directory(draft);
  const absl::Cleanup discard = [&] {
    std::error_code ignored;
    fs::remove_all(draft, ignored);
  };
  write(draft);
  for (const char* file : kResults) {
    const std::string earlier = own_weights_name(path_ / file);
    if (const std::string weights = own_weights_name(draft / file); !weights.empty())
      fs::rename(draft / weights, path_ / weights);
    fs::rename(draft / file, path_ / file);
    remove_unused_weights(path_ / file, earlier);
  }
}

}  // namespace reel::cli
