#include "reel/training/data/batches.h"

#include <algorithm>

#include "reel/core/fail.h"

namespace reel::data {

std::vector<Batch> make_batches(std::span<const LocalSample> samples, std::int64_t size) {
  if (size < 1)
    internal::fail(ErrorKind::kInvalidArgument, "make_batches: the size is ", size,
                   ", expected 1 or more");
  std::vector<Batch> batches;
  while (!samples.empty()) {
    const auto group = samples.first(std::min(size, std::ssize(samples)));
    batches.push_back({to_input_tensor(group), to_target_tensor(group)});
    samples = samples.subspan(group.size());
  }
  return batches;
}

// Fisher and Yates, written out because what std::shuffle does differs between libraries.
void shuffle(std::span<LocalSample> samples, const Generator& generator) {
  const auto uniform =
      rand({std::ssize(samples)}, generator, DType::kF64, Device::cpu()).to_vector<double>();
  for (std::size_t i = 1; i < samples.size(); ++i) {
    std::swap(samples[i],
              samples[static_cast<std::size_t>(uniform[i] * static_cast<double>(i + 1))]);
  }
}

}  // namespace reel::data
