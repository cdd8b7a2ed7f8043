#include "reel/training/data/synthetic.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <random>

#include "reel/core/base/fail.h"

namespace reel::data {
namespace {

// How often a one-hot block shows its outcome's own category, and not one at random.
constexpr double kClueRate = 0.4;

// How far the outcome, and how far chance, moves each number, in milli-units.
constexpr double kSignal = 60;
constexpr double kNoise = 440;

// The standard fixes this engine's output, but not that of its distributions.
double uniform(std::mt19937_64& engine) { return static_cast<double>(engine() >> 11) * 0x1p-53; }
std::int64_t below(std::int64_t bound, std::mt19937_64& engine) {
  return static_cast<std::int64_t>(uniform(engine) * static_cast<double>(bound));
}

LocalSample draw_sample(std::mt19937_64& engine) {
  LocalSample sample{std::vector<float>(kFeatureCount), std::vector<float>(kLabelCount)};
  const std::int64_t outcome = below(kOutcomeCount, engine);
  sample.labels[outcome] = 1;

  std::int64_t start = 0;
  for (const std::int64_t size : kOneHotBlocks) {
    const bool is_clue = uniform(engine) < kClueRate;
    sample.features[start + (is_clue ? (outcome + start) % size : below(size, engine))] = 1;
    start += size;
  }
  for (std::int64_t i = kOneHotCount; i < kFeatureCount; ++i) {
    const auto lean = static_cast<double>((outcome + 1) * i % 13 - 6) / 6;
    sample.features[i] =
        static_cast<float>(std::round(500 + kSignal * lean + kNoise * (2 * uniform(engine) - 1)));
  }
  // Each auxiliary target is the geometric mean of two of the numbers.
  for (std::int64_t i = 0; i < kLabelCount - kOutcomeCount; ++i) {
    const float* pair = &sample.features[kOneHotCount + 2 * i];
    sample.labels[kOutcomeCount + i] = std::sqrt(pair[0] * pair[1]) / 1000;
  }
  return sample;
}

}  // namespace

std::vector<LocalSample> synthetic_samples(std::int64_t count, std::uint64_t seed) {
  if (count < 0)
    internal::fail(ErrorKind::kInvalidArgument, "synthetic_samples: the count is ", count);
  std::mt19937_64 engine(seed);
  std::vector<LocalSample> samples(count);
  std::ranges::generate(samples, [&] { return draw_sample(engine); });
  return samples;
}

}  // namespace reel::data
