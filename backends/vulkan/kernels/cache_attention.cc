// Attention of a few queries to a cache of keys. A workgroup takes one query, and goes through the
// keys that it sees with an online softmax, so the rest of the cache is never read.

#include "absl/strings/substitute.h"
#include "reel/backends/vulkan/kernels/kernels.h"
#include "reel/core/ir/primitives.h"

namespace reel::internal::vulkan {
namespace {

constexpr std::size_t kSeenInput = 3;
constexpr std::int64_t kWidestHead = 512;

// Lavapipe ends a shader's loops after 65,535 turns.
constexpr std::int64_t kMostSoftwareKeys = 8192;

// Each thread scores one key of a run, and then sums the run's values at its own elements.
constexpr std::string_view kCacheAttention = R"(
  int count = clamp(seen(group), 0, keys);
  float peak = lowest_T(), total = 0.0, sums[kHeld];
  EACH_HELD sums[n] = 0.0;
  for (int front = 0; front < count; front += THREADS) {
    int own = min(front + thread, count - 1);
    V products = V(0);
    for (int i = 0; i < depth; i += kLanes) products += query(group * depth + i) * key((to_keys(group) + own) * depth + i);
    float score = 0.0;
    EACH_LANE score += LANE(products) * scale;
    float highest = team_max(score > peak ? score : peak), kept = peak == highest ? 1.0 : exp_T(peak - highest);
    float weight = front + thread < count && score != lowest_T() ? exp_T(score - highest) : 0.0;
    peak = highest;
    shares[thread] = weight;
    total = total * kept + team_sum(weight);
    barrier();
    EACH_HELD {
      sums[n] *= kept;
      for (int j = 0; j < min(count - front, THREADS); ++j)
        sums[n] += shares[j] * value((to_keys(group) + front + j) * width + n * THREADS + thread);
    }
    barrier();
  }
  EACH_HELD set_result(group * width + n * THREADS + thread, total == 0.0 ? 0.0 : divide_T(sums[n], total));)";

}  // namespace

bool attends_to_cache(const Call& call, const Features& features) {
  return &call.op == &kAttention && call.inputs.size() == kSeenInput + 1 &&
         call.dtype(kSeenInput) == DType::kI32 && !call.attributes.flag(1) &&
         call.dtype(0) == DType::kF32 && call.type(2).count() > 0 &&
         std::max(call.shape(1)[3], call.shape(2)[3]) <= kWidestHead &&
         (!features.is_software || call.shape(1)[1] <= kMostSoftwareKeys);
}

void add_cache_attention(LaunchList& list, const Step& step) {
  const Shape& queries = step.inputs[0].layout.shape;
  const Shape& values = step.inputs[2].layout.shape;
  const std::int64_t rows = element_count(sub_shape(queries, 0, 3));
  const Width lanes = width_for(queries[3]);
  const auto by_heads = [](const Operand& x) {
    return Operand{x.buffer, x.layout.transposed({0, 2, 1, 3})};
  };
  Shader shader(list, DType::kF32);
  shader.input("query", step.inputs[0], lanes);
  shader.input("key", by_heads(step.inputs[1]), lanes);
  shader.input("value", by_heads(step.inputs[2]));
  shader.input(
      "seen", by_heads(step.inputs[kSeenInput].broadcast({queries[0], queries[2], queries[1], 1})));
  shader.output("result", step.results[0]);
  // From a query to the number of its head's first key.
  shader.locator("to_keys", {{queries[0], values[2] * values[1]},
                             {queries[1], 0},
                             {values[2], values[1]},
                             {queries[2] / values[2], 0}});
  shader.integers({{"keys", values[1]}, {"depth", queries[3]}, {"width", values[3]}});
  shader.number("scale", step.attributes.real(0), DType::kF32);
  shader.lanes(lanes);
  shader.teams(kThreads);
  shader.team_merge("team_sum", kAdd);
  shader.team_merge("team_max", kMaximum);
  shader.declare(absl::Substitute(R"(
const int kHeld = $0, kLanes = $1;
shared float shares[THREADS];
#define EACH_HELD [[unroll]] for (int n = 0; n < kHeld; ++n) if (n * THREADS + thread < width))",
                                  divide_up(values[3], kThreads), static_cast<int>(lanes)));
  const auto terms =
      static_cast<double>(rows * values[1]) * static_cast<double>(queries[3] + values[3]);
  std::move(shader).launch(rows, terms * kElementWork / 4, kCacheAttention);
}

}  // namespace reel::internal::vulkan
