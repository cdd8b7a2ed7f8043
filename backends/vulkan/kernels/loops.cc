// Fused elementwise programs, and the reductions that end them.

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "reel/backends/vulkan/codegen/formulas.h"
#include "reel/backends/vulkan/codegen/library.h"
#include "reel/backends/vulkan/codegen/shader.h"
#include "reel/backends/vulkan/kernels/kernels.h"
#include "reel/core/ir/primitives.h"

namespace reel::internal::vulkan {
namespace {

using absl::StrCat;

// A thread merges at most this many terms in turn. Beyond that they go in a tree, and a long sum
// does not stall.
constexpr std::int64_t kLongestRun = 64;

// Statements that load each input by `load`, in which $0 is its name, and then compute the program.
// Value number 3 is `v3`.
std::string program_text(const Step& step, std::string_view load) {
  std::string text;
  std::vector<DType> dtypes;
  const auto define = [&](DType dtype, const std::string& expression) {
    absl::StrAppend(&text, "    precise ", glsl_type(dtype), " v", dtypes.size(), " = ", expression,
                    ";\n");
    dtypes.push_back(dtype);
  };
  for (const Operand& input : step.inputs)
    define(input.layout.dtype, absl::Substitute(load, StrCat("in", dtypes.size())));
  for (const auto& [op, dtype, arguments] : step.program) {
    std::vector<std::string> names;
    for (const int argument : arguments) names.push_back(StrCat("v", argument));
    const DType given = dtypes[arguments.back()];
    define(dtype, op == &kCast ? cast_formula(names[0], given, dtype) : formula(*op, given, names));
  }
  return text;
}

void add_map(LaunchList& list, const Step& step) {
  const Operand& result = step.results[0];
  Shader shader(list, result.layout.dtype);
  for (std::size_t i = 0; i < step.inputs.size(); ++i)
    shader.input(StrCat("in", i), step.inputs[i]);
  std::string body = program_text(step, "$0(i)");
  for (std::size_t i = 0; i < step.results.size(); ++i) {
    shader.output(StrCat("out", i), step.results[i]);
    absl::StrAppend(&body, "    set_out", i, "(i, v", step.kept_value(i), ");\n");
  }
  std::move(shader).launch_each(result.layout.count(), body);
}

// The entries of `list` that are among `axes`, or those that are not.
Shape pick(const Shape& list, const Shape& axes, bool among) {
  Shape picked;
  for (std::int64_t axis = 0; axis < std::ssize(list); ++axis) {
    if ((std::ranges::count(axes, axis) > 0) == among) picked.push_back(list[axis]);
  }
  return picked;
}

// Whether neighbours in memory mostly go into the same result.
bool runs_along_memory(const Step& step, const Shape& axes) {
  int votes = 0;
  for (const Operand& input : step.inputs) {
    for (std::int64_t axis = 0; axis < std::ssize(input.layout.shape); ++axis) {
      if (input.layout.shape[axis] > 1 && std::abs(input.layout.strides[axis]) == 1)
        votes += std::ranges::count(axes, axis) > 0 ? 1 : -1;
    }
  }
  return votes >= 0;
}

}  // namespace

// A team takes a span of the terms of one result. Where there are several spans, another launch
// merges those.
void add_reduction(LaunchList& list, const Step& step, const std::optional<Operand>& addend) {
  const Shape& axes = step.attributes.integers(0);
  const Shape& shape = step.inputs[0].layout.shape;
  const DType dtype = step.results[0].layout.dtype;
  const std::int64_t results = step.results[0].layout.count();
  const std::int64_t terms = element_count(pick(shape, axes, true));
  // Neighbouring threads read neighbouring elements, be they of one team or of several.
  const bool along = runs_along_memory(step, axes);
  const std::int64_t size =
      lanes_for(divide_up(terms, 4), along ? kThreads : kThreads / lanes_for(results, 16));
  const std::int64_t spans = std::max<std::int64_t>(divide_up(terms, size * kLongestRun), 1);
  const Operand target = spans == 1 ? step.results[0] : list.scratch({dtype, {results, spans}});

  Shader shader(list, dtype);
  for (std::size_t i = 0; i < step.inputs.size(); ++i) {
    const Strides& strides = step.inputs[i].layout.strides;
    shader.input_by_offset(StrCat("in", i), step.inputs[i]);
    shader.locator(StrCat("in", i, "_kept"), pick(shape, axes, false), pick(strides, axes, false));
    shader.locator(StrCat("in", i, "_term"), pick(shape, axes, true), pick(strides, axes, true));
  }
  const bool adds = addend && spans == 1;
  if (adds) shader.input("addend", *addend);
  shader.output("result", target);
  shader.integers({{"results", results}, {"terms", terms}, {"spans", spans}});
  shader.teams(size, along ? 1 : kThreads / size);
  const Op& combine = *step.op->combine;
  shader.team_merge("merged", combine);
  std::move(shader).launch(
      divide_up(results, kThreads / size) * spans,
      absl::Substitute(R"(
  int i = group / spans * teams + team;
  int span = group % spans;
  int end = i < results ? min(terms, (span + 1) * team_size * $0) : 0;
  T total = $1;
  for (int term = span * team_size * $0 + member; term < end; term += team_size) {
$2    total = $3;
  }
  total = merged(total);
  if (i < results && member == 0) set_result(i * spans + span, total$4);)",
                       kLongestRun, identity_of(combine, dtype),
                       program_text(step, "$0($0_kept(i) + $0_term(term))"),
                       formula(combine, dtype, {"total", StrCat("v", step.kept_value(0))}),
                       adds ? " + addend(i)" : ""));
  if (spans > 1) add_reduction(list, {step.op, {Shape{1}}, {}, {target}, step.results}, addend);
}

void add_loop(LaunchList& list, const Step& step) {
  if (step.op->kind == OpKind::kElementwise) return add_map(list, step);
  // The shader's compiler drops what each reduction does not need.
  for (std::size_t i = 0; i < step.results.size(); ++i) {
    add_reduction(list, {step.op,
                         step.attributes,
                         step.program,
                         step.inputs,
                         {step.results[i]},
                         {},
                         {step.kept_value(i)}});
  }
}

void add_sum(LaunchList& list, const Operand& x, const Shape& axes, const Operand& result,
             const std::optional<Operand>& addend) {
  add_reduction(list, {&kSum, {axes}, {}, {x}, {result}}, addend);
}

}  // namespace reel::internal::vulkan
