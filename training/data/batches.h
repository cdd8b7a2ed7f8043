#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "reel/core/random.h"
#include "reel/core/tensor.h"
#include "reel/training/data/local_sample.h"

namespace reel::data {

struct Batch {
  Tensor input;
  Tensor target;
};

// The samples in order, `size` at a time. The last batch may be shorter.
std::vector<Batch> make_batches(std::span<const LocalSample> samples, std::int64_t size);

// Puts the samples in a random order, which takes one draw.
void shuffle(std::span<LocalSample> samples, const Generator& generator = default_generator());

}  // namespace reel::data
