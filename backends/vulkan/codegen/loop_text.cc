#include "reel/backends/vulkan/codegen/loop_text.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "reel/backends/vulkan/codegen/formulas.h"
#include "reel/core/ir/primitives.h"

namespace reel::internal::vulkan {
namespace {

constexpr int kGivenBuffer = -1;

DType dtype_of_value(const Step& loop, int value) {
  const auto inputs = std::ssize(loop.inputs);
  return value < inputs ? loop.inputs[value].layout.dtype : loop.program[value - inputs].dtype;
}

// Statements that leave result n of `loop` in `yn`. `load(n)` gives the GLSL for input n. All the
// inputs are loaded before any is used, so that the loads are under way together.
std::string results_text(const Step& loop, Width width, absl::FunctionRef<std::string(int)> load) {
  const bool is_quad = width == Width::kQuad;
  const auto type = [&](DType dtype) { return instantiate(is_quad ? "T4" : "T", dtype); };
  const char* lane = is_quad ? "[lane]" : "";
  std::string text = "\n";
  for (int n = 0; n < std::ssize(loop.inputs); ++n)
    absl::StrAppend(&text, "  ", type(loop.inputs[n].layout.dtype), " x", n, " = ", load(n), ";\n");
  std::string kept;
  for (std::size_t n = 0; n < loop.results.size(); ++n) {
    absl::StrAppend(&text, "  ", type(loop.results[n].layout.dtype), " y", n, ";\n");
    absl::StrAppend(&kept, "    y", n, lane, " = v", loop.kept_value(n), ";\n");
  }
  return absl::StrCat(text, is_quad ? "  [[unroll]] for (int lane = 0; lane < 4; ++lane)" : " ",
                      " {\n", program_text(loop, [&](int n) { return absl::StrCat("x", n, lane); }),
                      kept, "  }\n");
}

}  // namespace

bool has_quad_dtypes(const Step& loop) {
  const auto is_pair = [](const Operand& operand) {
    return is_complex(operand.layout.dtype) || operand.layout.dtype == DType::kI64;
  };
  return std::ranges::none_of(loop.inputs, is_pair) && std::ranges::none_of(loop.results, is_pair);
}

std::string program_text(const Step& loop, absl::FunctionRef<std::string(int)> load) {
  std::string text;
  int value = 0;
  const auto define = [&](DType dtype, const std::string& expression) {
    absl::StrAppend(&text, "    precise ", glsl_type(dtype), " v", value++, " = ", expression,
                    ";\n");
  };
  for (const Operand& input : loop.inputs) define(input.layout.dtype, load(value));
  for (const auto& [op, dtype, arguments] : loop.program) {
    std::vector<std::string> names;
    for (const int argument : arguments) names.push_back(absl::StrCat("v", argument));
    const DType given = dtype_of_value(loop, arguments.back());
    define(dtype, op == &kCast ? cast_formula(names[0], given, dtype) : formula(*op, given, names));
  }
  return text;
}

std::string declare_loop(Shader& shader, const Step& loop, Width width, bool is_given) {
  for (std::size_t n = is_given ? 1 : 0; n < loop.inputs.size(); ++n)
    shader.input(absl::StrCat("in", n), loop.inputs[n], width);
  std::string text = results_text(loop, width, [&](int n) {
    return is_given && n == 0 ? "given" : absl::StrCat("in", n, "(i)");
  });
  for (std::size_t n = 0; n < loop.results.size(); ++n) {
    shader.output(absl::StrCat("out", n), loop.results[n], width);
    absl::StrAppend(&text, "  set_out", n, "(i, y", n, ");\n");
  }
  return text;
}

void declare_source(Shader& shader, std::string_view name, const Operand& operand,
                    const std::optional<Step>& prologue, Width width) {
  if (!prologue) return shader.input_by_offset(name, operand, width);
  for (std::size_t n = 0; n < prologue->inputs.size(); ++n)
    shader.input(absl::StrCat(name, "_in", n), prologue->inputs[n], width);
  const std::string text =
      results_text(*prologue, width, [&](int n) { return absl::StrCat(name, "_in", n, "(i)"); });
  shader.declare(
      absl::Substitute(width == Width::kQuad ? "Packed_T $0(int i) {$1  return packed_T(y0);\n}"
                                             : "T $0(int i) {$1  return y0;\n}",
                       name, text),
      operand.layout.dtype);
}

Finish::Finish(const Operand& result, const std::optional<Operand>& addend) {
  const DType stored = result.layout.dtype;
  const DType wide = wide_dtype(stored);
  loop_ = {&kCopy, {}, {}, {{kGivenBuffer, Layout::dense({wide, result.layout.shape})}}, {result}};
  if (addend) {
    loop_.inputs.push_back(*addend);
    if (addend->layout.dtype != wide) loop_.program.push_back({&kCast, wide, {1}});
    loop_.program.push_back({&kAdd, wide, {0, loop_.kept_value(0)}});
  }
  if (stored != wide) loop_.program.push_back({&kCast, stored, {loop_.kept_value(0)}});
}

Finish::Finish(const FusedStep& step, const std::optional<Operand>& addend)
    : Finish(step.results[0], addend) {
  if (!step.epilogue) return;
  chain(*step.epilogue, step.results[0].buffer);
  if (step.stores_result) return;
  loop_.results.erase(loop_.results.begin());
  loop_.kept.erase(loop_.kept.begin());
}

void Finish::chain(const Step& next, int buffer) {
  const auto is_other = [&](const Operand& input) { return input.buffer != buffer; };
  const auto own_inputs = static_cast<int>(loop_.inputs.size());
  const auto added = static_cast<int>(std::ranges::count_if(next.inputs, is_other));
  const auto moved = [&](int value) { return value < own_inputs ? value : value + added; };
  loop_.kept = {moved(loop_.kept_value(0))};
  for (Instruction& instruction : loop_.program) {
    for (int& argument : instruction.arguments) argument = moved(argument);
  }

  std::vector<int> numbers;  // The number here of each value of `next`.
  for (const Operand& input : next.inputs) {
    numbers.push_back(is_other(input) ? static_cast<int>(loop_.inputs.size()) : loop_.kept[0]);
    if (is_other(input)) loop_.inputs.push_back(input);
  }
  for (Instruction instruction : next.program) {
    for (int& argument : instruction.arguments) argument = numbers[argument];
    numbers.push_back(static_cast<int>(loop_.inputs.size() + loop_.program.size()));
    loop_.program.push_back(std::move(instruction));
  }
  for (std::size_t n = 0; n < next.results.size(); ++n) {
    loop_.results.push_back(next.results[n]);
    loop_.kept.push_back(numbers[next.kept_value(n)]);
  }
}

bool Finish::is_light() const {
  const auto is_cheap = [](const Instruction& instruction) {
    return std::ranges::count(std::array{&kAdd, &kSubtract, &kMultiply, &kRelu}, instruction.op) >
           0;
  };
  return loop_.inputs.size() + loop_.results.size() <= 3 &&
         std::ranges::all_of(loop_.program, is_cheap);
}

double Finish::work() const {
  const std::size_t parts = loop_.inputs.size() + loop_.program.size() + loop_.results.size();
  return static_cast<double>(type().count()) * static_cast<double>(parts) * kElementWork;
}

void Finish::declare(Shader& shader, Width width) const {
  const std::string body = declare_loop(shader, loop_, width, /*is_given=*/true);
  shader.declare(absl::Substitute("void finish(int i, $0 given) {$1}",
                                  width == Width::kQuad ? "T4" : "T", body),
                 type().dtype);
}

}  // namespace reel::internal::vulkan
