#include "reel/graph/plan/profile_log.h"

#include <algorithm>
#include <utility>

#include <absl/strings/str_join.h>

#include "reel/core/base/map_each.h"
#include "reel/graph/plan/bands.h"
#include "reel/graph/plan/control_step.h"

namespace reel::internal {
namespace {

constexpr std::size_t kTracedCalls = 32;
constexpr std::size_t kShownInputs = 2;

// The head of a list, since profilers need not end in the order in which they began.
constinit thread_local ProfileLog* latest_log = nullptr;

// An element that is broadcast counts once.
std::int64_t distinct_bytes(const Layout& layout) {
  std::int64_t bytes = item_size(layout.dtype);
  for (std::size_t axis = 0; axis < layout.shape.size(); ++axis)
    bytes *= layout.strides[axis] == 0 ? std::min<std::int64_t>(layout.shape[axis], 1)
                                       : layout.shape[axis];
  return bytes;
}

KernelProfile profile_of_bands(const Step& step) {
  const std::int64_t bands = step.attributes.integer(0);
  const std::vector<KernelProfile> parts = map_each(step.bodies[0].steps, profile_of);
  KernelProfile kernel{absl::StrJoin(map_each(parts, &KernelProfile::name), " | "),
                       to_text(bands, " bands of ", parts[0].shapes)};
  for (const KernelProfile& part : parts) kernel.flops += part.flops * static_cast<double>(bands);
  for (const auto* operands : {&step.inputs, &step.results}) {
    for (const Operand& operand : *operands) kernel.bytes += distinct_bytes(operand.layout);
  }
  return kernel;
}

// Each moment is shared evenly among the steps that were running.
void share_out(const std::vector<StepTime>& times, std::vector<KernelProfile>& kernels) {
  struct Edge {
    double moment;
    int change;
    int step;
  };
  std::vector<Edge> edges;
  for (const StepTime& time : times)
    edges.insert(edges.end(), {{time.start, 1, time.step}, {time.end, -1, time.step}});
  std::ranges::sort(edges, {}, &Edge::moment);
  double previous = 0;
  double share = 0;  // What a step that had run throughout would have by now.
  int running = 0;
  for (const auto& [moment, change, step] : edges) {
    if (running > 0) share += (moment - previous) / running;
    kernels[step].seconds -= change * share;
    running += change;
    previous = moment;
  }
}

}  // namespace

KernelProfile profile_of(const Step& step) {
  if (step.op == &kBands) return profile_of_bands(step);
  std::vector<std::string_view> names =
      map_each(step.program, [](auto& each) { return each.op->name; });
  if (step.op->kind != OpKind::kElementwise) names.push_back(step.op->name);
  KernelProfile kernel{absl::StrJoin(names, " ")};

  const bool loops = is_loop(step.op->kind);
  TypeRefs types;
  for (const Operand& input : step.inputs) {
    if (types.size() < (loops ? 1 : kShownInputs))
      kernel.shapes += to_text(types.empty() ? "" : " ", input.layout.shape);
    types.push_back(&input.layout);
    kernel.bytes += distinct_bytes(input.layout);
  }
  for (const Operand& result : step.results) kernel.bytes += result.layout.bytes();
  if (loops) kernel.flops = static_cast<double>(types[0]->count() * std::ssize(names));
  if (step.op->terms != nullptr)
    kernel.flops = 2 * step.op->terms({*step.op, step.attributes, types});
  // A branch counts as the dearer of its two bodies.
  for (const Plan& body : step.bodies) {
    double flops = 0;
    for (const Step& inner : body.steps) flops += profile_of(inner).flops;
    kernel.flops = std::max(kernel.flops, flops * ControlStep(step).runs());
  }
  return kernel;
}

ProfileLog::ProfileLog() : earlier_(std::exchange(latest_log, this)) {}

ProfileLog::~ProfileLog() {
  ProfileLog** link = &latest_log;
  while (*link != nullptr && *link != this) link = &(*link)->earlier_;
  if (*link == this) *link = earlier_;
}

ProfileLog* ProfileLog::active() { return latest_log; }

void ProfileLog::add(const std::shared_ptr<const Plan>& plan, std::int64_t arena_bytes,
                     Clock::time_point start, std::vector<StepTime> times) {
  using Seconds = std::chrono::duration<double>;
  const double seconds = Seconds(Clock::now() - start).count();
  auto record = std::ranges::find(records_, plan, &Record::plan);
  if (record == records_.end()) {
    records_.push_back(
        {plan, {plan->device, 0, 0, arena_bytes, map_each(plan->steps, profile_of)}});
    record = records_.end() - 1;
  }
  ++record->totals.calls;
  record->totals.seconds += seconds;
  share_out(times, record->totals.kernels);
  if (record->traced.size() < kTracedCalls)
    record->traced.push_back({Seconds(start - made_).count(), std::move(times)});
}

}  // namespace reel::internal
