// Running sums and products along the last axis.

#include "absl/strings/substitute.h"
#include "reel/backends/vulkan/codegen/formulas.h"
#include "reel/backends/vulkan/kernels/kernels.h"
#include "reel/core/ir/primitives.h"

namespace reel::internal::vulkan {
namespace {

// Each team scans a block of a row. The blocks' totals are scanned in turn, and merged in.
void add_scan(LaunchList& list, const Op& combine, const Operand& x, const Operand& result) {
  const DType dtype = x.layout.dtype;
  const std::int64_t width = x.layout.shape[-1];
  const std::int64_t size = lanes_for(width);
  const std::int64_t blocks = divide_up(width, size);
  const std::int64_t rows = x.layout.count() / width;
  const std::string merge = formula(combine, dtype, {"before", "value"});
  const Operand within = blocks == 1 ? result : list.scratch({dtype, {rows, width}});

  Shader shader(list, dtype);
  shader.input("x", x);
  shader.output("result", within);
  shader.integers({{"width", width}, {"rows", rows}, {"blocks", blocks}});
  shader.teams(size);
  std::move(shader).launch(divide_up(rows * blocks, kThreads / size),
                           static_cast<double>(x.layout.count()) * 4 * kElementWork,
                           absl::Substitute(R"(
  int row = (group * teams + team) / blocks;
  int column = (group * teams + team) % blocks * team_size + member;
  bool inside = row < rows && column < width;
  T value = inside ? x(row * width + column) : T(0);
  for (int distance = 1; distance < team_size; distance *= 2) {
    shared_values[thread] = value;
    barrier();
    if (member >= distance) { T before = shared_values[thread - distance]; value = $0; }
    barrier();
  }
  if (inside) set_result(row * width + column, value);)",
                                            merge));
  if (blocks == 1) return;

  const Operand totals = list.scratch({dtype, {rows, blocks - 1}});
  add_scan(list, combine, {within.buffer, within.layout.sliced(1, size - 1, blocks - 1, size)},
           totals);
  Shader carry(list, dtype);
  carry.input("x", within);
  carry.input("totals", totals);
  carry.output("result", result);
  carry.integers({{"width", width}, {"blocks", blocks}});
  std::move(carry).launch_each(rows * width, absl::Substitute(R"(
    T value = x(i);
    int block = i % width / THREADS;
    if (block > 0) { T before = totals(i / width * (blocks - 1) + block - 1); value = $0; }
    set_result(i, value);)",
                                                              merge));
}

void add_running(LaunchList& list, const FusedStep& step) {
  add_scan(list, step.op == &kCumsum ? kAdd : kMultiply, step.inputs[0], step.results[0]);
}

}  // namespace

void add_running_kernels(KernelTable& table) {
  table[kCumsum] = {add_running};
  table[kCumprod] = {add_running};
}

}  // namespace reel::internal::vulkan
