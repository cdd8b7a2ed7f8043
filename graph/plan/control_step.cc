#include "reel/graph/plan/control_step.h"

#include "reel/graph/plan/memory_planner.h"

namespace reel::internal {
namespace {

// Enough for the buffers of every backend.
constexpr std::int64_t kSpareAlignment = 256;

}  // namespace

ControlStep::ControlStep(const Step& step)
    : op_(step.op), inputs_(step.inputs.size()), results_(step.results.size()) {
  if (!Loop::is_one(*op_)) return;
  const Loop loop(*op_, step.attributes);
  turns_ = loop.turns;
  reverse_ = loop.reverse;

  std::vector<Lifetime> spares;
  for (std::size_t i = 0; i < loop.carries; ++i) {
    const bool is_in_place = std::ranges::count(step.bodies[0].carries_in_place, i) > 0;
    carries_.push_back({0, loop.body.input_type(i).bytes(), is_in_place});
    spares.push_back({is_in_place ? 0 : carries_[i].bytes, 0, 0});
  }
  const Arena arena = plan_arena(spares, kSpareAlignment);
  spare_bytes_ = arena.bytes;
  for (std::size_t i = 0; i < loop.carries; ++i) carries_[i].offset = arena.offsets[i];

  for (std::size_t i = loop.carries; i < loop.first_other(); ++i)
    sliced_.push_back({i, loop.body.input_type(i).bytes()});
  for (std::size_t i = loop.carries; i < results_; ++i)
    sliced_.push_back({inputs_ + i, loop.body.output_type(i).bytes()});
}

}  // namespace reel::internal
