#pragma once

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>

namespace reel {

// Writes curves as an event file that TensorBoard reads. Each failure is a kFile error.
class TensorBoardWriter {
 public:
  // Makes the folder if need be, and a new file in it. TensorBoard then hides what earlier files of
  // the folder have from `first_step` on, so a run that is resumed shows as one curve.
  explicit TensorBoardWriter(const std::filesystem::path& folder, std::int64_t first_step = 0);

  // Adds a point to the curve `tag`. It reaches the file within a few kilobytes, or at `flush`.
  void add_scalar(std::string_view tag, double value, std::int64_t step);
  void flush();

 private:
  void add_event(std::int64_t step, const std::string& fields);

  std::filesystem::path path_;
  std::ofstream file_;
};

}  // namespace reel
