#include "reel/tools/cli/run_folder/run_folder.h"

#include <dirent.h>
#include <sys/file.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <ranges>
#include <system_error>
#include <utility>

#include "reel/core/base/files/file.h"
#include "reel/graph/json/weights_file.h"
#include "reel/reel.h"
#include "reel/tools/cli/common/paths.h"
#include "reel/tools/cli/run_folder/authorship.h"
#include "reel/tools/cli/run_folder/folder_switch.h"

namespace reel::cli {
namespace {

namespace fs = std::filesystem;
using namespace internal;

constexpr std::array kProgress = {kCheckpointFile, kMetricsFile, kTraceFile};
constexpr const char* kDraftFolder = ".reel-draft";

bool is_graph(std::string_view name) { return name == kModelFile || name == kStepFile; }

void add_once(std::vector<std::string>& names, const std::string& name) {
  if (!name.empty() && std::ranges::count(names, name) == 0) names.push_back(name);
}

}  // namespace

std::vector<fs::path> run_files(const fs::path& folder, ResultNames results) {
  std::vector<fs::path> files;
  for (const char* name : kProgress)
    files.insert(files.end(), {folder / name, folder / kNextRunFolder / name});
  for (const char* name : results) files.push_back(folder / name);
  for (const char* graph : results | std::views::filter(is_graph)) {
    if (const std::string weights = own_weights_name(folder / graph); !weights.empty())
      files.push_back(folder / weights);
  }
  return files;
}

TrainedModel load_trained_model(const fs::path& folder, Device device) {
  const fs::path encoding = folder / kEncodingFile;
  for (;;) {
    const std::string before = read_file(encoding);
    TrainedModel model{data::load_encoding(encoding), load_graph(folder / kModelFile, device)};
    if (read_file(encoding) == before) return model;
  }
}

RunFolder::RunFolder(const OutputFlags& flags, ResultNames results)
    : flags_(flags), results_(results), path_(flags.out), progress_(path_) {
  if (std::error_code absent; fs::is_directory(path_, absent)) take_over();
}

RunFolder::~RunFolder() {
  if (lock_) remove_leftovers();
}

void RunFolder::take_over() {
  DIR* folder = opendir(path_.c_str());
  if (folder == nullptr) fail_errno(path_, "cannot read");
  std::shared_ptr<void> lock(folder, closedir);
  if (flock(dirfd(folder), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
    fail_file(path_, "another reel train or reel tune is writing there");
  settle_switch(path_);
  lock_ = std::move(lock);
  remove_leftovers();
}

// All that stays of an unfinished run is its progress.
void RunFolder::remove_leftovers() const {
  std::error_code ignored;
  const fs::path next = path_ / kNextRunFolder;
  if (has_unsettled_switch(path_)) return;
  fs::remove_all(path_ / kDraftFolder, ignored);
  for (const char* name : kProgress) remove_drafts(path_ / name);
  if (!fs::exists(next / kCheckpointFile, ignored)) fs::remove_all(next, ignored);
  for (const fs::path& file : std::vector<fs::path>(fs::directory_iterator(next, ignored), {})) {
    if (std::ranges::count(kProgress, file.filename().string()) == 0) fs::remove(file, ignored);
  }
}

void RunFolder::claim(const fs::path& resumed, const std::vector<fs::path>& inputs) {
  make_folder(path_);
  if (!lock_) take_over();
  const fs::path next = path_ / kNextRunFolder;
  const std::vector<std::string> names = names_to_replace();
  const auto earlier = std::ranges::find_if(
      names, [&](const std::string& name) { return fs::exists(path_ / name); });
  const bool has_next = fs::exists(next / kCheckpointFile);
  const bool holds_another = resumed.empty() && (earlier != names.end() || has_next);
  if (holds_another || resumed == next / kCheckpointFile) progress_ = next;

  for (const fs::path& file : run_files(path_, results_)) {
    if (file.filename() == kTraceFile && !flags_.profile) continue;
    check_output(file, inputs);
  }
  check_ours(names_to_replace());
  if (holds_another && !flags_.overwrite) {
    const bool can_resume = has_next || fs::exists(path_ / kCheckpointFile);
    fail_file(path_, "it holds an earlier run's ", earlier != names.end() ? *earlier : "checkpoint",
              can_resume ? "; carry that on (--resume), " : ", and no checkpoint; ",
              "replace it (--overwrite), or choose another --out");
  }
  make_folder(progress_);
  if (holds_another) fs::remove(next / kTraceFile);
}

// The names that the run takes, but for those of the graphs' weights.
std::vector<std::string> RunFolder::names_to_replace() const {
  std::vector<std::string> names(results_.begin(), results_.end());
  names.insert(names.end(), {kMetricsFile, kCheckpointFile});
  // The trace of a run goes with it, and somebody else's is in the way only of a new one.
  const fs::path trace = path_ / kTraceFile;
  if (flags_.profile ||
      (replaces_a_run() && (fs::exists(progress_ / kTraceFile) ||
                            (!fs::is_symlink(trace) && is_written_by_reel(trace))))) {
    names.emplace_back(kTraceFile);
  }
  return names;
}

void RunFolder::check_ours(const std::vector<std::string>& names) const {
  // The weights come last, since they are known by the graph.
  for (const std::string& name : std::views::reverse(names)) {
    const fs::path file = path_ / name;
    check_replaceable(file);
    // Progress is written through a link, and only the switch would replace one.
    const bool is_switched = replaces_a_run() || std::ranges::count(kProgress, name) == 0;
    if (is_switched && fs::is_symlink(file))
      fail_file(file,
                "it is a link, which Reel will not replace; move it, or choose another --out");
    if (fs::exists(file) && !is_written_by_reel(file)) {
      fail_file(file, "Reel did not write it, or it has been changed, and so it is not replaced; ",
                "move it, or choose another --out");
    }
  }
}

void RunFolder::save(const std::function<void(const fs::path& draft)>& write) const {
  const fs::path draft = replaces_a_run() ? progress_ : path_ / kDraftFolder;
  make_folder(draft);
  write(draft);

  // Hours may have passed since the claim.
  std::vector<std::string> names = names_to_replace();
  check_ours(names);
  if (!replaces_a_run()) names.resize(results_.size());
  for (const std::string& name : names) copy_access(path_ / name, draft / name);
  for (const char* graph : results_ | std::views::filter(is_graph)) {
    const std::string weights = own_weights_name(draft / graph);
    if (!weights.empty()) copy_access(path_ / graph, draft / weights);
    add_once(names, weights);
    const std::string earlier = own_weights_name(path_ / graph);
    if (!earlier.empty() && !copy_needs_weights(path_ / graph, earlier)) add_once(names, earlier);
  }
  switch_files(path_, draft, names);
}

}  // namespace reel::cli
