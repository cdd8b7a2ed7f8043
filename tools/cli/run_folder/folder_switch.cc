#include "reel/tools/cli/run_folder/folder_switch.h"

#include <ranges>
#include <system_error>

#include "reel/core/base/files/file.h"

namespace reel::cli {
namespace {

namespace fs = std::filesystem;
using internal::sync_folder;

// This folder holds the next three.
constexpr const char* kWork = ".reel-switch";
constexpr const char* kOld = "old";          // A hard link to each old file.
constexpr const char* kCurrent = "current";  // The shared link.
constexpr const char* kSpare = "link";

fs::path link_text(const fs::path& name) { return fs::path(kWork) / kCurrent / name; }

// Returns false if the file system has no links.
bool keep_old_files(const fs::path& folder, const std::vector<std::string>& names) {
  const fs::path work = folder / kWork;
  fs::create_directories(work / kOld);
  std::error_code error;
  fs::create_symlink(kOld, work / kCurrent, error);
  for (const std::string& name : names) {
    if (!error && fs::exists(folder / name))
      fs::create_hard_link(folder / name, work / kOld / name, error);
  }
  if (error == std::errc::operation_not_permitted || error == std::errc::not_supported ||
      error == std::errc::function_not_supported) {
    return false;
  }
  if (error) internal::fail_file(folder, "cannot write there: ", error.message());
  for (const fs::path& changed : {work / kOld, work, folder}) sync_folder(changed);
  return true;
}

void switch_by_links(const fs::path& folder, const fs::path& source,
                     const std::vector<std::string>& names) {
  const fs::path work = folder / kWork;
  const auto point = [&](const fs::path& link, const fs::path& text) {
    fs::create_symlink(text, work / kSpare);
    fs::rename(work / kSpare, link);
  };
  for (const std::string& name : names) point(folder / name, link_text(name));
  sync_folder(folder);
  point(work / kCurrent, ".." / source.filename());
  sync_folder(work);
}

void switch_one_by_one(const fs::path& folder, const fs::path& source,
                       const std::vector<std::string>& names) {
  for (const std::string& name : names) fs::remove(folder / name);
  sync_folder(folder);
  for (const std::string& name : std::views::reverse(names)) {
    if (fs::exists(source / name)) fs::rename(source / name, folder / name);
  }
}

}  // namespace

void switch_files(const fs::path& folder, const fs::path& source,
                  const std::vector<std::string>& names) {
  try {
    (keep_old_files(folder, names) ? switch_by_links : switch_one_by_one)(folder, source, names);
  } catch (...) {
    settle_switch(folder);
    throw;
  }
  settle_switch(folder);
}

void settle_switch(const fs::path& folder) {
  if (!has_unsettled_switch(folder)) return;
  for (const fs::path& link : std::vector<fs::path>(fs::directory_iterator(folder), {})) {
    const fs::path text = link_text(link.filename());
    if (std::error_code no_link; fs::read_symlink(link, no_link) != text) continue;
    if (fs::exists(link)) {
      fs::rename(folder / text, link);
    } else {
      fs::remove(link);
    }
  }
  sync_folder(folder);
  fs::remove_all(folder / kWork);
}

bool has_unsettled_switch(const fs::path& folder) {
  std::error_code absent;
  return fs::exists(folder / kWork, absent);
}

}  // namespace reel::cli
