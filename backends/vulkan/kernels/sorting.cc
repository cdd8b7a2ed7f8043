// A merge sort in which each element finds its own rank: among a short run by counting, and in the
// neighbouring run by bisection. A run keeps only its first k, so a small k costs little.

#include <cmath>

#include "absl/strings/substitute.h"
#include "reel/backends/vulkan/kernels/kernels.h"
#include "reel/core/ir/primitives.h"

namespace reel::internal::vulkan {
namespace {

constexpr std::int64_t kFirstRun = 32;
// So few elements leave most of a device idle, and longer first runs then save launches for free.
constexpr std::int64_t kFewElements = 4096;
constexpr std::int64_t kFirstRunOfFew = 256;

// The rows as sorted runs of `length` positions, of which `kept` are stored.
struct Runs {
  std::int64_t length;
  std::int64_t count;
  std::int64_t kept;
  Operand positions;
};

}  // namespace

void add_sort(LaunchList& list, const Operand& rows, std::int64_t k, bool largest,
              const Operand& result) {
  const std::int64_t width = rows.layout.shape[-1];
  const std::int64_t height = rows.layout.count() / width;
  const auto runs_of = [&](std::int64_t length) {
    const std::int64_t count = divide_up(width, length);
    const std::int64_t kept = std::min(k, length);
    return Runs{length, count, kept,
                count == 1 ? result : list.scratch({DType::kI32, {height, count, kept}})};
  };
  const auto shader_into = [&](const Runs& runs) {
    Shader shader(list, rows.layout.dtype);
    shader.input("x", rows);
    shader.output("result", runs.positions);
    shader.integers({{"width", width},
                     {"largest", largest ? 1 : 0},
                     {"run_length", runs.length},
                     {"runs", runs.count},
                     {"kept", runs.kept}});
    // NaN is the largest value, and of equal ones the earlier comes first.
    shader.declare(is_floating(rows.layout.dtype)
                       ? "bool is_less(T a, T b) { return !is_nan_T(a) && (is_nan_T(b) || a < b); }"
                       : "bool is_less(T a, T b) { return a < b; }");
    shader.declare(R"(
bool precedes(T one, int i, T other, int j) {
  T a = largest != 0 ? other : one, b = largest != 0 ? one : other;
  return i < j ? !is_less(b, a) : is_less(a, b);
}
void put(int row, int position, int rank) {
  if (rank < kept) set_result((row * runs + position / run_length) * kept + rank, position);
})");
    return shader;
  };

  Runs runs = runs_of(height * width <= kFewElements ? kFirstRunOfFew : kFirstRun);
  shader_into(runs).launch_each(height * width,
                                absl::Substitute(R"(
    int row = i / width, position = i % width, rank = 0;
    int start = position / run_length * run_length, end = min(start + run_length, width);
    T own = x(i);
    for (int j = start; j < end; j += $0) {
      T others[$0];
      [[unroll]] for (int n = 0; n < $0; ++n) others[n] = x(row * width + min(j + n, end - 1));
      [[unroll]] for (int n = 0; n < $0; ++n) rank += int(j + n < end) & int(precedes(others[n], j + n, own, position));
    }
    put(row, position, rank);)",
                                                 turns_at_once(list.features)),
                                Width::kOne, static_cast<double>(std::min(runs.length, width)));
  while (runs.count > 1) {
    const Runs merged = runs_of(2 * runs.length);
    Shader shader = shader_into(merged);
    shader.input("old", runs.positions);
    shader.integers({{"old_runs", runs.count}, {"old_kept", runs.kept}});
    shader.declare(R"(
int size_of(int run) { return min(old_kept, width - run * (run_length / 2)); })");
    std::move(shader).launch_each(runs.positions.layout.count(), R"(
    int row = i / old_kept / old_runs, run = i / old_kept % old_runs, rank = i % old_kept;
    if (rank >= size_of(run)) return;
    int position = old(i), ahead = 0;
    T own = x(row * width + position);
    for (int end = size_of(run ^ 1); ahead < end;) {
      int middle = (ahead + end) / 2, other = old((row * old_runs + (run ^ 1)) * old_kept + middle);
      if (precedes(x(row * width + other), other, own, position)) ahead = middle + 1; else end = middle;
    }
    put(row, position, rank + ahead);)",
                                  Width::kOne, std::log2(runs.kept) + 1);
    runs = merged;
  }
}

void add_sort_kernels(KernelTable& table) {
  table[kTopIndices] = {[](LaunchList& list, const FusedStep& step) {
    add_sort(list, step.inputs[0], step.attributes.integer(0), step.attributes.flag(1),
             step.results[0]);
  }};
}

}  // namespace reel::internal::vulkan
