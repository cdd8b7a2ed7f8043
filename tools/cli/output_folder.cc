#include "tools/cli/output_folder.h"

#include <unistd.h>

#include <cerrno>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "reel/reel.h"

namespace reel::cli {

namespace fs = std::filesystem;

OutputFolder::OutputFolder(fs::path path) : path_(std::move(path)) {
  std::error_code error;
  fs::create_directories(path_, error);
  if (!error && access(path_.c_str(), W_OK | X_OK) != 0)
    error.assign(errno, std::generic_category());
  if (error)
    throw Error(ErrorKind::kFile, path_.string() + ": cannot write there: " + error.message());
}

void OutputFolder::save(const std::function<void(const fs::path& draft)>& write) const {
  const fs::path draft = path_ / (".draft-" + std::to_string(getpid()));
  try {
    fs::create_directory(draft);
    write(draft);
    const std::vector<fs::path> files(fs::directory_iterator(draft), {});
    for (const fs::path& file : files) {
      if (const fs::path target = path_ / file.filename(); fs::is_directory(target)) {
        throw Error(ErrorKind::kFile, target.string() + ": cannot write: it is a folder");
      }
    }
    for (const fs::path& file : files) fs::rename(file, path_ / file.filename());
  } catch (...) {
    fs::remove_all(draft);
    throw;
  }
  fs::remove(draft);
}

}  // namespace reel::cli
