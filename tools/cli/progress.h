#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <string>

namespace indicators {
class ProgressBar;
}  // namespace indicators

namespace reel::cli {

// Shows one epoch on stderr: as a bar on a terminal, and otherwise as an occasional line.
class Progress {
 public:
  Progress(std::string label, std::size_t samples);
  ~Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  void update(std::size_t samples_done, double mean_loss);

 private:
  using Clock = std::chrono::steady_clock;

  std::string label_;
  std::size_t samples_;
  Clock::time_point start_ = Clock::now();
  Clock::time_point last_shown_ = start_;
  std::unique_ptr<indicators::ProgressBar> bar_;
};

}  // namespace reel::cli
