#pragma once

#include <filesystem>
#include <functional>

namespace reel::cli {

// Where a run's files go.
class OutputFolder {
 public:
  // Makes the folder if need be. Throws now, and not after training, if it cannot be written to.
  explicit OutputFolder(std::filesystem::path path);

  // Has `write` fill a draft folder, and only then moves its files in. So a failure, such as a full
  // disk, does not leave files of two runs side by side.
  void save(const std::function<void(const std::filesystem::path& draft)>& write) const;

 private:
  std::filesystem::path path_;
};

}  // namespace reel::cli
