// Fused elementwise programs, and the reductions that end them.

#include <algorithm>
#include <functional>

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
// Where that takes a second launch anyway, runs shrink to this until the device is full.
constexpr std::int64_t kShortestRun = 8;
constexpr std::int64_t kFullCore = 1024;  // In threads.

// One thread adds up this many parts of a result, and a team any more.
constexpr std::int64_t kMostPartsToAThread = 16;

// The most loads and ops that a reduction's loop holds once it is unrolled.
constexpr std::int64_t kMostUnrolledParts = 96;

// With fewer elements than this, a thread to each is no slower, and its shader is shorter.
constexpr std::int64_t kFewestInQuads = 256;

// Where a loop ends by choosing, with one condition for all its elements, between a new value and
// the one that its result already holds, this gives the GLSL that is true if it keeps that.
std::optional<std::string> keeping_condition(const Step& loop) {
  const auto inputs = std::ssize(loop.inputs);
  if (loop.results.size() > 1 || loop.kept_value(0) < inputs) return {};
  const auto& [op, dtype, arguments] = loop.program[loop.kept_value(0) - inputs];
  if (op != &kWhere || arguments[0] >= inputs ||
      !std::ranges::all_of(loop.inputs[arguments[0]].layout.strides, std::logical_not()))
    return {};
  // A loop writes over an input only where that lies as its result does.
  for (const int side : {1, 2}) {
    if (arguments[side] < inputs && loop.inputs[arguments[side]].buffer == loop.results[0].buffer)
      return StrCat("in", arguments[0], "_at(0) ", side == 1 ? "!=" : "==", " 0u");
  }
  return {};
}

void add_map(LaunchList& list, const Step& step) {
  const std::int64_t count = step.results[0].layout.count();
  const bool is_scalar = count < kFewestInQuads || !has_quad_dtypes(step);
  const Width width = is_scalar ? Width::kOne : width_for(count);
  Shader shader(list, step.results[0].layout.dtype);
  shader.read_words_at_use();
  const std::string body = declare_loop(shader, step, width);
  const auto operands = static_cast<double>(step.inputs.size() + step.results.size());
  const double turns = 1 + static_cast<double>(step.program.size()) / operands;
  const std::optional<std::string> keeps = keeping_condition(step);
  if (!keeps) return std::move(shader).launch_each(count, body, width, turns);

  // Each workgroup takes a run of elements, so that few have to start only to leave.
  const std::int64_t at_once = kThreads * static_cast<int>(width);
  const std::int64_t run = std::clamp<std::int64_t>(
      count / static_cast<int>(width) / (2 * kFullCore * list.features.cores), 1, kLongestRun);
  shader.integers({{"count", count}, {"span", run * at_once}});
  std::move(shader).launch(divide_up(count, run * at_once),
                           static_cast<double>(count) * operands * turns * kElementWork,
                           absl::Substitute(R"(
  if ($0) return;
  for (int i = group * span + thread * $1; i < min(count, (group + 1) * span); i += THREADS * $1) {$2  })",
                                            *keeps, static_cast<int>(width), body));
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

// Statements that merge a thread's terms of result `i`, from `first` up to `end`, into `total`.
std::string declare_terms(Shader& shader, const Step& loop) {
  const Shape& axes = loop.attributes.integers(0);
  const Shape& shape = loop.inputs[0].layout.shape;
  std::string holders;
  std::string loads;
  std::vector<std::string> values;
  for (std::size_t n = 0; n < loop.inputs.size(); ++n) {
    const std::string name = StrCat("term", n);
    const Layout& layout = loop.inputs[n].layout;
    const Shape within = pick(layout.strides, axes, true);
    shader.input_by_offset(name, loop.inputs[n]);
    shader.locator(name + "_start", {pick(shape, axes, false), pick(layout.strides, axes, false)});
    const bool is_steady = std::ranges::all_of(within, std::logical_not());
    values.push_back(StrCat(name, is_steady ? "_held" : "_held[n]"));
    holders += absl::Substitute(
        is_steady ? "    $1 $0_held = $0($0_start(i));\n" : "    $1 $0_held[kAtOnce];\n", name,
        glsl_type(layout.dtype));
    if (is_steady) continue;
    shader.locator(name + "_within", {pick(shape, axes, true), within});
    loads += absl::Substitute("      $0_held[n] = $0($0_start(i) + $0_within(term));\n", name);
  }
  const std::int64_t parts = std::ssize(loop.inputs) + std::ssize(loop.program);
  return absl::Substitute(
      R"(
  const int kAtOnce = $0;
  for (; first < end; first += team_size * kAtOnce) {
$1    [[unroll]] for (int n = 0; n < kAtOnce; ++n) {
      int term = min(first + n * team_size, end - 1);
$2    }
    [[unroll]] for (int n = 0; n < kAtOnce; ++n) {
$3    T further = $4;
    if (first + n * team_size < end) total = further;
    }
  })",
      lanes_for(divide_up(kMostUnrolledParts / 2, parts), turns_at_once(shader.list().features)),
      holders, loads, program_text(loop, [&](int n) { return values[n]; }),
      formula(*loop.op->combine, shader.dtype(), {"total", StrCat("v", loop.kept_value(0))}));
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
  const std::int64_t filling = divide_up(results * terms, kFullCore * list.features.cores);
  const std::int64_t run = terms <= size * kLongestRun
                               ? kLongestRun
                               : lanes_for(std::max(filling, kShortestRun), kLongestRun);
  const std::int64_t spans = std::max<std::int64_t>(divide_up(terms, size * run), 1);
  std::optional<Operand> partial;
  if (spans > 1) partial = list.scratch({dtype, {results, spans}});

  Shader shader(list, dtype);
  const std::string merging = declare_terms(shader, loop);
  shader.integers({{"results", results}, {"terms", terms}, {"span_terms", size * run}});
  shader.divisor("spans", spans);
  shader.teams(size, along ? 1 : kThreads / size);
  const Op& combine = *loop.op->combine;
  shader.team_merge("merged", combine);
  shader.read_words_at_use();
  (partial ? Finish(*partial) : finish).declare(shader, Width::kOne);
  const auto parts = static_cast<double>(loop.inputs.size() + loop.program.size());
  std::move(shader).launch(
      divide_up(results, kThreads / size) * spans,
      static_cast<double>(element_count(shape)) * parts * kElementWork + finish.work(),
      absl::Substitute(R"(
  int i = over_spans(group) * teams + team;
  int span = group - over_spans(group) * spans;
  int first = span * span_terms + member, end = i < results ? min(terms, (span + 1) * span_terms) : 0;
  T total = $0;$1
  total = merged(total);
  if (i < results && member == 0) finish(i * spans + span, total);)",
                       identity_of(combine, dtype), merging));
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

void add_parts(LaunchList& list, const Operand& parts, const Finish& finish) {
  const auto [dtype, count] = std::pair(finish.type().dtype, finish.type().count());
  const std::int64_t given = parts.layout.count() / count;
  const Operand rows{parts.buffer, Layout::dense({dtype, {given, count}})};
  if (given > kMostPartsToAThread || !is_floating(dtype)) return add_sum(list, rows, {0}, finish);
  const Width width = width_for(count);
  Shader shader(list, dtype);
  shader.input("parts", rows, width);
  shader.integer("part_count", given);
  shader.lanes(width);
  shader.read_words_at_use();
  finish.declare(shader, width);
  std::move(shader).launch_each(count,
                                absl::Substitute(R"(
  precise V total = V(0);
  for (int part = 0; part < part_count; part += $0) {
    V held[$0];
    [[unroll]] for (int n = 0; n < $0; ++n) held[n] = parts(min(part + n, part_count - 1) * count + i);
    [[unroll]] for (int n = 0; n < $0; ++n) if (part + n < part_count) total += held[n];
  }
  finish(i, total);)",
                                                 turns_at_once(list.features)),
                                width, static_cast<double>(given));
}

}  // namespace reel::internal::vulkan
