#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "reel/training/data/local_sample.h"
#include "reel/training/tables/table.h"

// Each reader throws kFile with the file, the line and the cause.
namespace reel::data {

// Reads JSON Lines, with `{"features": [...], "labels": [...]}` on each line, or a CSV or SQLite
// table of 96 features and then 20 labels. Text may be gzipped.
std::vector<LocalSample> read_samples(const std::filesystem::path& path);

// For `read_sample_set`.
struct SampleOptions {
  // How to read the table of features, and which it is.
  TableOptions table = {};

  // Another file, or another table, that has the labels. Rows are joined where their keys are
  // equal, and keep the order of the features. Several of those may share a row of labels.
  std::filesystem::path label_file = {};
  std::string label_table = {};
  std::string key = "decision_group_id";

  // Names, numbers from 1, or ranges such as "f0..f95". One column alone holds a JSON list. By
  // default they are the columns "features" and "labels", or else all but the key and an index.
  std::vector<std::string> feature_columns = {};
  std::vector<std::string> label_columns = {};

  // If false, the samples have none, and the file need not.
  bool with_labels = true;
};

// What it gives.
struct SampleSet {
  std::vector<LocalSample> samples;
  // Rows of a join that had no partner, and were left out.
  std::int64_t features_without_labels = 0;
  std::int64_t labels_without_features = 0;
  // That, and anything else that was left out, in words. Each also goes to `table.on_notice`.
  std::vector<std::string> notices;
};

// `read_samples` with options, and with an account of what was left out.
SampleSet read_sample_set(const std::filesystem::path& path, const SampleOptions& options = {});

}  // namespace reel::data
