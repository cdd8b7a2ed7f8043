#pragma once

#include <string>

#include "reel/tools/cli/common/flags.h"
#include "reel/tools/cli/report/settings.h"
#include "reel/tools/cli/train/observations.h"

namespace reel::cli {

// A finished run.
struct Report {
  const DataFlags& files;
  const Problem& problem;
  const Model& model;
  const Settings& settings;
  const FitResult& result;
  const Scores& baseline;
  Observations seen;
};

// One page, with no scripts, that loads nothing.
std::string report_html(const Report& report);

// Such as "classification into 2 classes from 108 inputs".
std::string describe_task(const Problem& problem);

// Of the epoch whose model was kept.
inline const EpochRecord& final_record(const FitResult& result) {
  return result.history.at(result.best_epoch.value_or(std::ssize(result.history)) - 1);
}

}  // namespace reel::cli
