#pragma once

#include <cstdint>
#include <vector>

#include "reel/training/data/local_sample.h"

namespace reel::data {

// Samples whose features are noisy clues to their labels. Every seed draws from the same
// distribution, and the thread's Generator is not used.
std::vector<LocalSample> synthetic_samples(std::int64_t count, std::uint64_t seed = 0);

}  // namespace reel::data
