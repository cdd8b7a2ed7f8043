#include "reel/training/trainer/progress.h"

#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <iostream>

#include <absl/strings/str_format.h>
#include <absl/strings/str_replace.h>
#include <indicators/progress_bar.hpp>

namespace reel::internal {
namespace {

namespace option = indicators::option;

constexpr std::chrono::milliseconds kBarInterval{50};
constexpr std::chrono::milliseconds kLineInterval{5000};
constexpr std::int64_t kMostQuickLines = 10;

}  // namespace

Progress::Progress(std::int64_t epochs, std::int64_t batches)
    : epochs_(epochs), batches_(batches) {}

Progress::~Progress() { clear_bar(); }

std::string Progress::label(std::int64_t epoch) const {
  return absl::StrFormat("epoch %d/%d", epoch, epochs_);
}

std::string Progress::rate() const {
  const std::chrono::duration<double> time = Clock::now() - last_epoch_shown_;
  return absl::StrFormat("%.0f samples/s", static_cast<double>(rows_) / time.count());
}

void Progress::clear_bar() {
  if (bar_) std::cerr << "\r\x1B[K";
  bar_.reset();
}

void Progress::step(std::int64_t epoch, std::int64_t batches_done, std::int64_t rows,
                    double mean_loss) {
  static const bool is_terminal = isatty(STDERR_FILENO) != 0;
  rows_ += rows;
  const Clock::time_point now = Clock::now();
  if (batches_done == batches_ || now - last_shown_ < (is_terminal ? kBarInterval : kLineInterval))
    return;
  last_shown_ = now;
  const std::string figures = absl::StrFormat("loss %.4f, %s", mean_loss, rate());
  if (!is_terminal) {
    std::cerr << label(epoch) << ": " << 100 * batches_done / batches_ << "%, " << figures << '\n';
    return;
  }
  if (!bar_) {
    bar_ = std::make_unique<indicators::ProgressBar>(
        option::Stream{std::cerr}, option::BarWidth{20}, option::ShowPercentage{true},
        option::MaxProgress{batches_});
  }
  bar_->set_option(option::PrefixText{label(epoch) + " "});
  bar_->set_option(option::PostfixText{figures});
  bar_->set_progress(batches_done);
}

void Progress::end_epoch(const EpochRecord& record) {
  const bool is_due = record.epoch % std::max<std::int64_t>(epochs_ / kMostQuickLines, 1) == 0;
  if (!is_due && record.epoch != epochs_ && Clock::now() - last_epoch_shown_ < kLineInterval)
    return;
  std::string line = label(record.epoch) + ": 100%, ";
  for (const bool is_training : {true, false}) {
    for (const auto& [name, score] : record.scores) {
      if (name.starts_with("train") != is_training) continue;
      line += absl::StrFormat("%s %.4f, ", absl::StrReplaceAll(name, {{"_", " "}}), score);
    }
  }
  say(line + rate());
  rows_ = 0;
  last_shown_ = last_epoch_shown_ = Clock::now();
}

void Progress::say(const std::string& line) {
  clear_bar();
  std::cerr << line << '\n';
}

}  // namespace reel::internal
