// Ops along the last axis, in which a team of threads takes a row.

#include "absl/strings/substitute.h"
#include "reel/backends/vulkan/codegen/formulas.h"
#include "reel/backends/vulkan/codegen/shader.h"
#include "reel/backends/vulkan/kernels/kernels.h"
#include "reel/core/ir/primitives.h"
#include "reel/core/ops/statistics/moments.h"

namespace reel::internal::vulkan {
namespace {

// A shader over the rows of `x`. In its body, `EACH` loops over this thread's share of one.
class RowShader : public Shader {
 public:
  RowShader(LaunchList& list, const Operand& x)
      : Shader(list, x.layout.dtype),
        width_(x.layout.shape[-1]),
        rows_(width_ > 0 ? x.layout.count() / width_ : 0) {
    input("x", x);
    integers({{"width", width_}, {"rows", rows_}});
    teams(lanes_for(width_));
    team_merge("team_sum", kAdd);
    declare(
        "#define EACH for (int column = member, i = row * width + member; row < rows && column < "
        "width; column += team_size, i += team_size)");
  }

  void launch_rows(std::string_view body) && {
    const std::int64_t groups = divide_up(rows_, kThreads / lanes_for(width_));
    std::move(*this).launch(groups, "  int row = group * teams + team;" + std::string(body));
  }

 private:
  std::int64_t width_;
  std::int64_t rows_;
};

void add_softmax(LaunchList& list, const Step& step) {
  RowShader shader(list, step.inputs[0]);
  shader.output("result", step.results[0]);
  shader.team_merge("team_max", kMaximum);
  std::move(shader).launch_rows(absl::Substitute(
      R"(
  T peak = lowest_T();
  EACH { T value = x(i); peak = value > peak ? value : peak; }
  peak = team_max(peak);
  T total = 0.0;
  EACH total += exp_T(x(i) - peak);
  total = team_sum(total);
  EACH { precise T y = $0; set_result(i, y); })",
      step.op == &kSoftmax ? "exp_T(x(i) - peak) / total" : "x(i) - peak - log_T(total)"));
}

// Defines `UNIT`, the standardised element, and `scale`, the inverse deviation, by the method of
// core/ops/statistics/moments.h.
constexpr std::string_view kStandardize = R"(
  T first = row < rows ? x(row * width) : T(0), size = 0.0, mean = 0.0, squares = 0.0;
  EACH size += abs(x(i) - first);
  size = max(team_sum(size), root_T(epsilon));
  bool is_extreme = size > ordinary || (size < 1.0 / ordinary && size > 0.0);
  T stretch = is_extreme ? 1.0 / clamp(size, 1.0 / widest, widest) : T(1);
#define DISTANCE ((0.5 * x(i) - 0.5 * first) * (2.0 * stretch))
  EACH { precise T term = DISTANCE; mean += term; }
  mean = team_sum(mean) / T(width);
  EACH { precise T centered = DISTANCE - mean; squares += centered * centered; }
  precise T spread = team_sum(squares) / T(width) + epsilon * stretch * stretch;
  T inverse_root = 1.0 / root_T(spread);
  T scale = inverse_root * stretch;
#define UNIT precise T unit = (DISTANCE - mean) * inverse_root;
)";

RowShader layer_norm_shader(LaunchList& list, const Step& step) {
  RowShader shader(list, step.inputs[0]);
  shader.input("weight", step.inputs[1]);
  shader.output("result", step.results[0]);
  const DType dtype = step.results[0].layout.dtype;
  shader.number("epsilon", step.attributes.real(0), dtype);
  shader.number("ordinary", kLargestOrdinarySize, dtype);
  shader.number("widest", widest_scale(dtype), dtype);
  return shader;
}

void add_layer_norm(LaunchList& list, const Step& step) {
  RowShader shader = layer_norm_shader(list, step);
  shader.input("bias", step.inputs[2]);
  std::move(shader).launch_rows(
      std::string(kStandardize) +
      "  EACH { UNIT set_result(i, unit * weight(column) + bias(column)); }");
}

void add_layer_norm_backward(LaunchList& list, const Step& step) {
  const Operand& incoming = step.inputs[2];
  const Operand terms = list.scratch(incoming.layout);
  RowShader shader = layer_norm_shader(list, step);
  shader.input("incoming", incoming);
  shader.output("terms", terms);
  std::move(shader).launch_rows(std::string(kStandardize) + R"(
  T level = 0.0, tilt = 0.0;
  EACH {
    UNIT
    level += incoming(i) * weight(column);
    tilt += incoming(i) * weight(column) * unit;
    set_terms(i, incoming(i) * unit);
  }
  level = team_sum(level) / T(width);
  tilt = team_sum(tilt) / T(width);
  EACH { UNIT set_result(i, (incoming(i) * weight(column) - level - unit * tilt) * scale); })");
  const Shape leading = all_axes(incoming.layout.shape.size() - 1);
  add_sum(list, terms, leading, step.results[1]);
  add_sum(list, incoming, leading, step.results[2]);
}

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
  std::move(shader).launch(divide_up(rows * blocks, kThreads / size), absl::Substitute(R"(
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

}  // namespace

void add_row_kernels(KernelTable& table) {
  table[kSoftmax] = add_softmax;
  table[kLogSoftmax] = add_softmax;
  table[kLayerNorm] = add_layer_norm;
  table[kLayerNormBackward] = add_layer_norm_backward;
  table[kCumsum] = [](LaunchList& list, const Step& step) {
    add_scan(list, kAdd, step.inputs[0], step.results[0]);
  };
  table[kCumprod] = [](LaunchList& list, const Step& step) {
    add_scan(list, kMultiply, step.inputs[0], step.results[0]);
  };
}

}  // namespace reel::internal::vulkan
