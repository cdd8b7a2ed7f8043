#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "reel/training/data/encoding.h"
#include "reel/training/fit.h"
#include "tools/cli/flags.h"

namespace reel::cli {

// What a run is to learn, as numbers on the CPU.
struct Problem {
  data::Encoding encoding;
  data::SharedDataset train;
  data::SharedDataset test;
  std::vector<std::string> notices;  // Of whatever was left out or not known.

  bool has_samples() const { return std::holds_alternative<data::SampleEncoding>(encoding); }
  std::int64_t outputs() const;
  Metric loss() const;
  Metrics metrics() const;
};

// Samples, a table or arrays, as the flags and the files decide. `seed` picks what is held out.
Problem load_problem(const DataFlags& flags, std::uint64_t seed);

// A checksum of every example, in order.
std::string fingerprint(const data::SharedDataset& examples);

}  // namespace reel::cli
