#include "reel/backends/cpu/runtime/arena.h"

namespace reel::internal::cpu {
namespace {

// Lanes keep no common clock, so to the rest of the plan a stage of several is a single moment.
// Buffers that never leave one such lane are planned on that lane's own clock, into a block.
struct Moment {
  int shared;
  int lane;  // Counted over the whole plan, or kSerial.
  int own;
};
constexpr int kSerial = -1;

struct Span {
  Moment first{-1, kSerial, 0};
  Moment last{-1, kSerial, 0};
};

// When each buffer is in use. Each lane that has a clock of its own adds a block to `blocks`.
std::vector<Span> find_spans(const Plan& plan, const std::vector<Stage>& stages,
                             std::vector<Lifetime>& blocks) {
  std::vector<Span> spans(plan.buffers.size());
  int clock = 0;
  for (const Stage& stage : stages) {
    const bool serial = stage.size() == 1;
    for (const Lane& lane : stage) {
      Moment now{clock, serial ? kSerial : static_cast<int>(blocks.size()), 0};
      if (!serial) blocks.push_back({0, clock, clock});
      for (const int step : lane) {
        for (const Operand& input : plan.steps[step].inputs) spans[input.buffer].last = now;
        for (const Operand& result : plan.steps[step].results) {
          Span& span = spans[result.buffer];
          span = {span.first.shared < 0 ? now : span.first, now};
        }
        ++(serial ? now.shared : now.own);
      }
      clock = now.shared;
    }
    ++clock;
  }
  return spans;
}

}  // namespace

Arena place_temporaries(const Plan& plan, const std::vector<Stage>& stages) {
  std::vector<Lifetime> shared;  // A block for each lane, then the other buffers.
  const std::vector<Span> spans = find_spans(plan, stages, shared);
  std::vector<std::vector<Lifetime>> in_lanes(shared.size());
  std::vector<std::pair<int, std::size_t>> places(spans.size(), {kSerial, 0});
  for (std::size_t buffer = 0; buffer < spans.size(); ++buffer) {
    const auto& [first, last] = spans[buffer];
    const bool needed = plan.buffers[buffer].kind == Buffer::Kind::kTemporary && first.shared >= 0;
    const std::int64_t bytes = needed ? plan.buffers[buffer].bytes : 0;
    if (first.lane != kSerial && first.lane == last.lane) {
      places[buffer] = {first.lane, in_lanes[first.lane].size()};
      in_lanes[first.lane].push_back({bytes, first.own, last.own});
    } else {
      places[buffer].second = shared.size();
      shared.push_back({bytes, first.shared, last.shared});
    }
  }

  std::vector<Arena> blocks;
  for (const std::vector<Lifetime>& lifetimes : in_lanes) {
    blocks.push_back(plan_arena(lifetimes, kCacheLine));
    shared[blocks.size() - 1].bytes = blocks.back().bytes;
  }
  const Arena whole = plan_arena(shared, kCacheLine);
  Arena arena{whole.bytes, {}};
  for (const auto& [lane, index] : places) {
    arena.offsets.push_back(lane == kSerial ? whole.offsets[index]
                                            : whole.offsets[lane] + blocks[lane].offsets[index]);
  }
  return arena;
}

}  // namespace reel::internal::cpu
