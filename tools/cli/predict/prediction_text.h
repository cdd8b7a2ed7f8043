#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "reel/training/tables/encoding.h"

namespace reel::cli {

// Writes predictions as lines of CSV or of JSON.
struct PredictionText {
  bool is_json;
  data::TargetEncoding target;
  std::size_t auxiliaries;               // How many outputs follow the classes.
  std::vector<std::string> copied = {};  // The names of the columns that come first.
  data::Notation::Kind quantity = data::Notation::Kind::kNumber;  // What a regression predicts.

  std::string header() const;

  // `outputs` are the scaled number, or the probabilities and then the auxiliaries.
  std::string row(const std::vector<std::string>& cells, std::span<const float> outputs) const;
};

}  // namespace reel::cli
