#include "tools/cli/progress.h"

#include <unistd.h>

#include <cstdint>
#include <iomanip>
#include <iostream>
#include <sstream>

#include <indicators/progress_bar.hpp>

namespace reel::cli {
namespace {

namespace option = indicators::option;

constexpr std::chrono::milliseconds kBarInterval{50};
constexpr std::chrono::milliseconds kLineInterval{5000};

}  // namespace

Progress::Progress(std::string label, std::size_t samples)
    : label_(std::move(label)), samples_(samples) {
  if (isatty(STDERR_FILENO) == 0) return;
  bar_ = std::make_unique<indicators::ProgressBar>(
      option::Stream{std::cerr}, option::BarWidth{25}, option::PrefixText{label_ + " "},
      option::ShowPercentage{true}, option::MaxProgress{samples});
}

Progress::~Progress() {
  // An error message is about to follow a bar that stopped short.
  if (bar_ && last_shown_ != start_ && !bar_->is_completed()) std::cerr << '\n';
}

void Progress::update(std::size_t samples_done, double mean_loss) {
  const Clock::time_point now = Clock::now();
  if (samples_done < samples_ && now - last_shown_ < (bar_ ? kBarInterval : kLineInterval)) return;
  last_shown_ = now;
  const double rate =
      static_cast<double>(samples_done) / std::chrono::duration<double>(now - start_).count();
  std::ostringstream figures;
  figures << std::fixed << std::setprecision(4) << "loss " << mean_loss << ", "
          << std::setprecision(0) << rate << " samples/s";
  if (bar_) {
    bar_->set_option(option::PostfixText{figures.str()});
    bar_->set_progress(samples_done);
  } else {
    std::cerr << label_ << ": " << 100 * samples_done / samples_ << "%, " << figures.str() << '\n';
  }
}

}  // namespace reel::cli
