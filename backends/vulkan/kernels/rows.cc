// Softmax and layer norm. A team of threads takes a row, and holds it in their registers, so that
// it is read once.

#include "absl/strings/substitute.h"
#include "reel/backends/vulkan/kernels/kernels.h"
#include "reel/core/ir/primitives.h"
#include "reel/core/ops/statistics/moments.h"

namespace reel::internal::vulkan {
namespace {

// The most elements that a thread holds. A longer row goes by the op's formula, whose reductions
// are shared among many workgroups.
constexpr std::int64_t kMostHeld = 32;

// A shader over the rows of `x`. In its body, `EACH` loops over this thread's share of one, with n
// for the place in an array that holds it. `LOAD` fills such an array from an element on, and
// `STORE` writes one to the row.
class RowShader : public Shader {
 public:
  RowShader(LaunchList& list, const Operand& x)
      : Shader(list, x.layout.dtype),
        count_(x.layout.count()),
        width_(x.layout.shape[-1]),
        team_size_(lanes_for(divide_up(width_, 4))) {
    read("x", x);
    integers({{"width", width_}, {"rows", width_ > 0 ? count_ / width_ : 0}});
    teams(team_size_);
    team_merge("team_sum", kAdd);
    lanes(width_for(width_));
    declare(absl::Substitute(R"(
const int kHeld = $0, kLanes = $1;
#define COLUMN(n) ((member + (n) / kLanes * team_size) * kLanes)
#define EACH [[unroll]] for (int n = 0; n < kHeld; ++n) if (COLUMN(n) < width)
#define EACH_GROUP [[unroll]] for (int n = 0; n < kHeld; n += kLanes)
#define LOAD(held, from, first) T held[kHeld]; EACH_GROUP { V v = from(first + min(COLUMN(n), width - kLanes)); EACH_LANE held[n + $2] = LANE(v); }
#define STORE(to, held) EACH_GROUP { V v; EACH_LANE LANE(v) = held[n + $2]; if (row < rows && COLUMN(n) < width) to(start + COLUMN(n), v); })",
                             std::max<std::int64_t>(lanes_for(divide_up(width_, team_size_)), 4),
                             static_cast<int>(width_for(width_)), width_ % 4 == 0 ? "lane" : "0"));
  }

  void read(std::string_view name, const Operand& from) { input(name, from, width_for(width_)); }
  void write(std::string_view name, const Operand& to) { output(name, to, width_for(width_)); }

  void launch_rows(std::string_view body) && {
    if (count_ == 0) return;
    std::move(*this).launch(divide_up(count_ / width_, kThreads / team_size_),
                            static_cast<double>(count_) * 4 * kElementWork, R"(
  int row = group * teams + team, start = min(row, rows - 1) * width;
  LOAD(values, x, start))" + std::string(body));
  }

 private:
  std::int64_t count_;
  std::int64_t width_;
  std::int64_t team_size_;
};

void add_softmax(LaunchList& list, const FusedStep& step) {
  RowShader shader(list, step.inputs[0]);
  shader.write("result", step.results[0]);
  shader.team_merge("team_max", kMaximum);
  std::move(shader).launch_rows(absl::Substitute(R"(
  T peak = lowest_T(), total = 0.0;
  EACH peak = values[n] > peak ? values[n] : peak;
  peak = team_max(peak);
  EACH values[n] -= peak;$0
  STORE(set_result, values))",
                                                 step.op == &kSoftmax ? R"(
  EACH total += values[n] = exp_T(values[n]);
  total = divide_T(1.0, team_sum(total));
  EACH values[n] *= total;)"
                                                                      : R"(
  EACH total += exp_T(values[n]);
  total = log_T(team_sum(total));
  EACH { precise T y = values[n] - total; values[n] = y; })"));
}

// Standardises the values, by the method of core/ops/statistics/moments.h. `scale` is then the
// inverse deviation.
constexpr std::string_view kStandardize = R"(
  T first = pivot(start), size = 0.0, mean = 0.0, squares = 0.0;
  EACH size += abs(values[n] - first);
  size = max(team_sum(size), root_T(epsilon));
  bool is_extreme = size > ordinary || (size * ordinary < 1.0 && size > 0.0);
  T stretch = is_extreme ? 1.0 / clamp(size, 1.0 / widest, widest) : T(1);
  EACH { precise T distance = (0.5 * values[n] - 0.5 * first) * (2.0 * stretch); mean += values[n] = distance; }
  mean = divide_T(team_sum(mean), T(width));
  EACH { precise T centered = values[n] - mean; values[n] = centered; squares += centered * centered; }
  precise T spread = divide_T(team_sum(squares), T(width)) + epsilon * stretch * stretch;
  T inverse_root = divide_T(1.0, root_T(spread));
  T scale = inverse_root * stretch;
  EACH { precise T unit = values[n] * inverse_root; values[n] = unit; }
  LOAD(weights, weight, 0))";

RowShader layer_norm_shader(LaunchList& list, const Step& step) {
  RowShader shader(list, step.inputs[0]);
  shader.input("pivot", step.inputs[0]);
  shader.read("weight", step.inputs[1]);
  shader.write("result", step.results[0]);
  const DType dtype = step.results[0].layout.dtype;
  shader.number("epsilon", step.attributes.real(0), dtype);
  shader.number("ordinary", kLargestOrdinarySize, dtype);
  shader.number("widest", widest_scale(dtype), dtype);
  return shader;
}

void add_layer_norm(LaunchList& list, const FusedStep& step) {
  RowShader shader = layer_norm_shader(list, step);
  shader.read("bias", step.inputs[2]);
  std::move(shader).launch_rows(std::string(kStandardize) + R"(
  LOAD(biases, bias, 0)
  EACH values[n] = values[n] * weights[n] + biases[n];
  STORE(set_result, values))");
}

void add_layer_norm_backward(LaunchList& list, const FusedStep& step) {
  const Operand& incoming = step.inputs[2];
  const Operand terms = list.scratch(incoming.layout);
  RowShader shader = layer_norm_shader(list, step);
  shader.read("incoming", incoming);
  shader.write("terms", terms);
  std::move(shader).launch_rows(std::string(kStandardize) + R"(
  LOAD(slopes, incoming, start)
  T level = 0.0, tilt = 0.0;
  EACH {
    level += weights[n] *= slopes[n];
    tilt += weights[n] * values[n];
    slopes[n] *= values[n];
  }
  STORE(set_terms, slopes)
  level = divide_T(team_sum(level), T(width));
  tilt = divide_T(team_sum(tilt), T(width));
  EACH values[n] = (weights[n] - level - values[n] * tilt) * scale;
  STORE(set_result, values))");
  const Shape leading = all_axes(incoming.layout.shape.size() - 1);
  add_sum(list, terms, leading, Finish(step.results[1]));
  add_sum(list, incoming, leading, Finish(step.results[2]));
}

bool has_short_rows(const Call& call, const Features& /*features*/) {
  return !call.needs_other_dtypes() && call.shape(0).back() <= kThreads * kMostHeld;
}

}  // namespace

void add_row_kernels(KernelTable& table) {
  table[kSoftmax] = {add_softmax, has_short_rows};
  table[kLogSoftmax] = {add_softmax, has_short_rows};
  table[kLayerNorm] = {add_layer_norm, has_short_rows};
  table[kLayerNormBackward] = {add_layer_norm_backward, has_short_rows};
}

}  // namespace reel::internal::vulkan
