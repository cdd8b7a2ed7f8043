#include "reel/backends/vulkan/runtime/tuner.h"

#include <algorithm>
#include <chrono>
#include <limits>

#include "absl/strings/numbers.h"
#include "reel/backends/vulkan/runtime/disk_cache.h"
#include "reel/backends/vulkan/runtime/gpu.h"

namespace reel::internal::vulkan {
namespace {

// A round repeats the launches until it takes about this long, which hides the cost of waiting for
// it. The best of a few rounds counts.
constexpr double kRoundSeconds = 2e-3;
constexpr int kMostRepeats = 32;
constexpr int kRounds = 3;

// A method must win by this factor over the one that ranks before it. A trial has the device to
// itself, and a method that wins narrowly there tends to lose beside the other kernels of a stage.
constexpr double kLeastGain = 1.15;

}  // namespace

bool Tuner::compiles(const LaunchList& list) {
  const auto lock = gpu_.lock();
  return std::ranges::all_of(list.launches, [&](const Launch& launch) {
    const auto [known, is_new] = compiled_.try_emplace(launch.source, true);
    try {
      if (is_new) gpu_.pipelines.find(launch.source);
    } catch (const Error&) {
      known->second = false;
    }
    return known->second;
  });
}

double Tuner::time(LaunchList list) const {
  // Each buffer is made as large as the launches reach, which may be to before its start too.
  std::vector<std::pair<std::int64_t, std::int64_t>> reaches(
      list.aligned.size() + std::exchange(list.scratch_bytes, {}).size());
  for (const Launch& launch : list.launches) {
    for (const Access& access : launch.accesses) {
      auto& [before, after] = reaches[access.buffer];
      before = std::max(before, divide_up(-access.offset, kQuadAlignment) * kQuadAlignment);
      after = std::max(after, access.end);
    }
  }
  std::vector<Memory::Lease> blocks;
  std::vector<Place> places;
  for (const auto& [before, after] : reaches) {
    Block* block = after > 0 ? blocks.emplace_back(gpu_.allocate(before + after)).get() : nullptr;
    if (block != nullptr) gpu_.stream.clear(*block);
    places.push_back({block, before});
  }

  EagerKernel kernel(gpu_, std::move(list));
  const auto seconds_each = [&](int repeats) {
    gpu_.stream.finish();
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < repeats; ++i) {
      gpu_.stream.barrier();
      kernel.enqueue(places, places.size());
    }
    gpu_.stream.finish();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() /
           repeats;
  };
  const int repeats =
      static_cast<int>(std::clamp<double>(kRoundSeconds / seconds_each(1), 1, kMostRepeats));
  double best = std::numeric_limits<double>::infinity();
  for (int round = 0; round < kRounds; ++round) best = std::min(best, seconds_each(repeats));
  return best;
}

std::size_t Tuner::fastest(const std::string& key, std::size_t count,
                           absl::FunctionRef<LaunchList(std::size_t)> make) {
  const auto lock = gpu_.lock();
  const auto [choice, is_new] = choices_.try_emplace(key, 0);
  if (!is_new) return choice->second;
  const std::string file_key = "tuning\n" + gpu_.adapter.driver + '\n' + key;
  std::size_t stored = 0;
  if (absl::SimpleAtoi(load_cached(file_key).value_or(""), &stored) && stored < count)
    return choice->second = stored;

  double best = std::numeric_limits<double>::infinity();
  bool has_timed_all = true;
  for (std::size_t i = 0; i < count; ++i) {
    try {
      const double seconds = time(make(i));
      if (seconds * kLeastGain >= best) continue;
      best = seconds;
      choice->second = i;
    } catch (const Error&) {
      // There was no memory for the trial, or it did not compile. A lost device is thrown again.
      gpu_.stream.check_open();
      has_timed_all = false;
    }
  }
  if (has_timed_all) store_cached(file_key, std::to_string(choice->second));
  return choice->second;
}

}  // namespace reel::internal::vulkan
