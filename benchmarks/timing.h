#pragma once

#include <algorithm>
#include <array>
#include <chrono>

namespace reel::benchmarks {

using Clock = std::chrono::steady_clock;

inline double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

inline constexpr double kRoundSeconds = 0.3;

// The median of five rounds, after one to warm up.
template <typename Round>
double median_round(Round round) {
  round();
  std::array<double, 5> rounds{};
  std::ranges::generate(rounds, round);
  std::ranges::sort(rounds);
  return rounds[rounds.size() / 2];
}

template <typename Action>
double seconds_per_call(Action action, double round_seconds = kRoundSeconds) {
  return median_round([&] {
    const Clock::time_point start = Clock::now();
    int calls = 0;
    for (; seconds_since(start) < round_seconds || calls < 2; ++calls) action();
    return seconds_since(start) / calls;
  });
}

}  // namespace reel::benchmarks
