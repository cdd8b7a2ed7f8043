// Fused elementwise programs, and the reductions that end them.

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "reel/backends/vulkan/codegen/formulas.h"
#include "reel/backends/vulkan/kernels/kernels.h"
#include "reel/core/ir/primitives.h"

namespace reel::internal::vulkan {
namespace {

using absl::StrCat;

// A thread merges at most this many terms in turn. Beyond that they go in a tree, and a long sum
// does not stall.
constexpr std::int64_t kLongestRun = 64;

// With fewer elements than this, a thread to each is no slower, and its shader is shorter.
constexpr std::int64_t kFewestInQuads = 256;

void add_map(LaunchList& list, const Step& step) {
  const Layout& result = step.results[0].layout;
  const bool is_scalar = result.count() < kFewestInQuads || !has_quad_dtypes(step);
  const Width width = is_scalar ? Width::kOne : width_for(result.count());
  Shader shader(list, result.dtype);
  shader.read_words_at_use();
  const std::string body = declare_loop(shader, step, width);
  const auto operands = static_cast<double>(step.inputs.size() + step.results.size());
  std::move(shader).launch_each(result.count(), body, width,
                                1 + static_cast<double>(step.program.size()) / operands);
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
void add_reduction(LaunchList& list, const Step& loop, const Finish& finish) {
  const Shape& axes = loop.attributes.integers(0);
  const Shape& shape = loop.inputs[0].layout.shape;
  const DType dtype = finish.type().dtype;
  const std::int64_t results = finish.type().count();
  const std::int64_t terms = element_count(pick(shape, axes, true));
  // Neighbouring threads read neighbouring elements, be they of one team or of several.
  const bool along = runs_along_memory(loop, axes);
  const std::int64_t size =
      lanes_for(divide_up(terms, 4), along ? kThreads : kThreads / lanes_for(results, 16));
  const std::int64_t spans = std::max<std::int64_t>(divide_up(terms, size * kLongestRun), 1);
  std::optional<Operand> partial;
  if (spans > 1) partial = list.scratch({dtype, {results, spans}});

  Shader shader(list, dtype);
  for (std::size_t i = 0; i < loop.inputs.size(); ++i) {
    const Strides& strides = loop.inputs[i].layout.strides;
    shader.input_by_offset(StrCat("term", i), loop.inputs[i]);
    for (const bool among : {false, true}) {
      shader.locator(StrCat("term", i, among ? "_within" : "_start"),
                     {pick(shape, axes, among), pick(strides, axes, among)});
    }
  }
  shader.integers({{"results", results}, {"terms", terms}});
  shader.divisor("spans", spans);
  shader.teams(size, along ? 1 : kThreads / size);
  const Op& combine = *loop.op->combine;
  shader.team_merge("merged", combine);
  shader.read_words_at_use();
  (partial ? Finish(*partial) : finish).declare(shader, Width::kOne);
  const auto load = [](int n) {
    return absl::Substitute("term$0(term$0_start(i) + term$0_within(term))", n);
  };
  const auto parts = static_cast<double>(loop.inputs.size() + loop.program.size());
  std::move(shader).launch(
      divide_up(results, kThreads / size) * spans,
      static_cast<double>(element_count(shape)) * parts * kElementWork + finish.work(),
      absl::Substitute(R"(
  int i = over_spans(group) * teams + team;
  int span = group - over_spans(group) * spans;
  int end = i < results ? min(terms, (span + 1) * team_size * $0) : 0;
  T total = $1;
  for (int term = span * team_size * $0 + member; term < end; term += team_size) {
$2    total = $3;
  }
  total = merged(total);
  if (i < results && member == 0) finish(i * spans + span, total);)",
                       kLongestRun, identity_of(combine, dtype), program_text(loop, load),
                       formula(combine, dtype, {"total", StrCat("v", loop.kept_value(0))})));
  if (partial) add_reduction(list, {loop.op, {Shape{1}}, {}, {*partial}}, finish);
}

void add_loop(LaunchList& list, const FusedStep& step) {
  if (step.op->kind == OpKind::kElementwise) return add_map(list, step);
  if (step.results.size() == 1) return add_reduction(list, step, Finish(step));
  // The shader's compiler drops what each reduction does not need.
  Step one = static_cast<const Step&>(step);
  for (std::size_t i = 0; i < step.results.size(); ++i) {
    one.kept = {step.kept_value(i)};
    add_reduction(list, one, Finish(step.results[i]));
  }
}

void add_copy(LaunchList& list, const Operand& from, const Operand& to) {
  add_map(list, {&kCopy, {}, {}, {from}, {to}});
}

void add_sum(LaunchList& list, const Operand& x, const Shape& axes, const Finish& finish) {
  add_reduction(list, {&kSum, {axes}, {}, {x}}, finish);
}

}  // namespace reel::internal::vulkan
