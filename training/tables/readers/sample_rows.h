#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "reel/core/base/files/json.h"
#include "reel/training/tables/readers/sample_file.h"

// Samples out of tables.
namespace reel::internal {

// The `count` numbers of a JSON list. Throws kFile, without the place.
std::vector<float> read_numbers(const Json& list, const char* role, std::int64_t count);

data::SampleSet samples_of(const data::Table& table, const data::SampleOptions& options);

data::SampleSet join_samples(const data::Table& features, const data::Table& labels,
                             const data::SampleOptions& options);

}  // namespace reel::internal
