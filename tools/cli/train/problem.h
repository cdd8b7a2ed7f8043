#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "reel/tools/cli/common/flags.h"
#include "reel/training/tables/encoding.h"
#include "reel/training/trainer/fit.h"

namespace reel::cli {

// What a run is to learn, as numbers on the CPU.
struct Problem {
  data::Encoding encoding;
  data::SharedDataset train;
  data::SharedDataset test;
  // Rows that are held out of the training ones, for early stopping to watch.
  std::optional<data::SharedDataset> validation;
  std::vector<std::string> notices;  // Of whatever was left out or not known.

  bool has_samples() const { return std::holds_alternative<data::SampleEncoding>(encoding); }
  std::int64_t outputs() const;
  Metric loss() const;
  Metrics metrics() const;
};

// What is known of a run that is to be resumed.
struct EarlierRun {
  std::string training_data;            // The `fingerprint` of it that the checkpoint holds.
  std::filesystem::path encoding_file;  // A run that never finished has none there.
};

// Samples, a table or arrays, as the flags and the files decide. `seed` picks what is held out.
// An `earlier` run that release 1.0.0 began keeps its split and its encoding, and so has no
// validation rows.
Problem load_problem(const DataFlags& flags, std::uint64_t seed, bool with_validation,
                     const std::optional<EarlierRun>& earlier = {});

// A checksum of every example, in order.
std::string fingerprint(const data::SharedDataset& examples);

// A short table of what each column became, in whole lines. It is empty for data that is no table.
std::string describe_columns(const Problem& problem);

// What a model would score on the test rows if it knew only the training rows' targets: their
// commonest class, or their mean. The keys are "baseline_loss", and "baseline_accuracy" or
// "baseline_rmse".
Scores baseline_scores(const Problem& problem);

}  // namespace reel::cli
