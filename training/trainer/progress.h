#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <string>

#include "reel/training/trainer/fit.h"

namespace indicators {
class ProgressBar;
}  // namespace indicators

namespace reel::internal {

// Shows a fit on stderr: as a bar on a terminal, and otherwise as an occasional line.
class Progress {
 public:
  Progress(std::int64_t epochs, std::int64_t batches);
  ~Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  // After a step of `rows`, the last of `batches_done` in `epoch`.
  void step(std::int64_t epoch, std::int64_t batches_done, std::int64_t rows, double mean_loss);
  // Of very short epochs, only some get a line.
  void end_epoch(const EpochRecord& record);
  void say(const std::string& line);

 private:
  using Clock = std::chrono::steady_clock;

  std::string label(std::int64_t epoch) const;
  std::string rate() const;
  void clear_bar();

  std::int64_t epochs_;
  std::int64_t batches_;
  std::int64_t rows_ = 0;  // Since the last line for an epoch.
  Clock::time_point last_epoch_shown_ = Clock::now();
  Clock::time_point last_shown_ = last_epoch_shown_;
  std::unique_ptr<indicators::ProgressBar> bar_;
};

}  // namespace reel::internal
