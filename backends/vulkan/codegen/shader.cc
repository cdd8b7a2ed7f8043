#include "reel/backends/vulkan/codegen/shader.h"

#include <bit>

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "reel/backends/vulkan/codegen/formulas.h"
#include "reel/backends/vulkan/codegen/library.h"
#include "reel/core/ir/primitives.h"

namespace reel::internal::vulkan {
namespace {

using absl::StrCat;
using absl::Substitute;

// Shaders count and address with ints. This leaves them room to step past an end.
constexpr std::int64_t kLargestInteger = (std::int64_t{1} << 31) - (1 << 20);
constexpr int kElementsToAThread = 4;

// A workgroup finds its launch among those of the dispatch by bisection.
constexpr std::string_view kFrame = R"(
layout(local_size_x = THREADS) in;
layout(buffer_reference, buffer_reference_align = 4) restrict readonly buffer Records { uint at[]; };
layout(push_constant) uniform Dispatch { Records records; Words fault; int launches; uint first_group; };
int group, thread;
$1
void main() {
  uint position = first_group + gl_WorkGroupID.x;
  int record = 0;
  for (int end = launches; end - record > 1;) {
    int middle = (record + end) / 2;
    if (records.at[middle * $0] <= position) record = middle; else end = middle;
  }
  record *= $0;
  if (records.at[record + 1] != 0u && fault.at[3] != 0u) return;
  group = int(position - records.at[record]);
  thread = int(gl_LocalInvocationID.x);
$2$3
}
)";

}  // namespace

std::int64_t lanes_for(std::int64_t count, std::int64_t most) {
  return static_cast<std::int64_t>(
      std::bit_ceil(static_cast<std::uint64_t>(std::min(count, most))));
}

std::string Shader::word(std::uint32_t value) {
  launch_.record.push_back(value);
  return StrCat("records.at[record + ", launch_.record.size() - 1, "]");
}

void Shader::declare(std::string_view text) {
  absl::StrAppend(&declarations_, instantiate(text, dtype_), "\n");
}

void Shader::check_countable(std::int64_t value) const {
  if (value > kLargestInteger || value < -kLargestInteger) {
    fail(ErrorKind::kDevice, list_.op->name, ": ", list_.device,
         " counts elements and bytes up to ", kLargestInteger, ", and this needs ", value);
  }
}

void Shader::integer(std::string_view name, std::int64_t value) {
  check_countable(value);
  absl::StrAppend(&declarations_, "int ", name, ";\n");
  absl::StrAppend(&prologue_, "  ", name, " = int(", word(value), ");\n");
}

void Shader::number(std::string_view name, const Scalar& value, DType dtype) {
  std::string text;
  if (dtype == DType::kF32) {
    text = StrCat("uintBitsToFloat(",
                  word(std::bit_cast<std::uint32_t>(static_cast<float>(value.real()))), ")");
  } else {
    auto bits = std::bit_cast<std::uint64_t>(value.real());
    if (dtype != DType::kF64)
      bits = value.is_integer() ? value.integer() : static_cast<std::int64_t>(value.real());
    text = word(bits);
    if (dtype == DType::kF64)
      text = StrCat("packDouble2x32(uvec2(", text, ", ", word(bits >> 32), "))");
    if (dtype == DType::kI64) text = StrCat("pack64(ivec2(", text, ", ", word(bits >> 32), "))");
  }
  absl::StrAppend(&declarations_, glsl_type(dtype), " ", name, ";\n");
  absl::StrAppend(&prologue_, "  ", name, " = ", glsl_type(dtype), "(", text, ");\n");
}

void Shader::locator(std::string_view name, const Shape& shape, const Strides& strides) {
  // From the last axis to the first, with neighbours merged where they can be.
  Shape extents = {1};
  Strides steps = {0};
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] <= 1) continue;
    if (extents.back() == 1) {
      steps.back() = strides[axis];
    } else if (strides[axis] != steps.back() * extents.back()) {
      extents.push_back(1);
      steps.push_back(strides[axis]);
    }
    extents.back() *= shape[axis];
  }
  std::string body;
  for (std::size_t i = 0; i < extents.size(); ++i) {
    const std::string step = StrCat(name, "_step", i);
    const std::string extent = StrCat(name, "_extent", i);
    integer(step, steps[i]);
    if (i + 1 < extents.size()) {
      integer(extent, extents[i]);
      body += Substitute("offset += int(i % uint($0)) * $1; i /= uint($0); ", extent, step);
    } else {
      body += Substitute("return offset + int(i) * $0;", step);
    }
  }
  declarations_ += Substitute(
      "int $0(int element) { uint i = uint(element); int offset = 0; $1 }\n", name, body);
}

void Shader::place(std::string_view name, const Operand& operand, bool writes) {
  const Layout& layout = operand.layout;
  std::int64_t last = layout.offset;
  for (std::size_t axis = 0; axis < layout.shape.size(); ++axis) {
    last += std::max<std::int64_t>(layout.shape[axis] - 1, 0) *
            std::max<std::int64_t>(layout.strides[axis], 0);
  }
  if (layout.count() > 0) check_countable(last * item_size(layout.dtype));
  launch_.accesses.push_back({operand.buffer, launch_.record.size(), writes});
  const std::string low = word(0);
  absl::StrAppend(&declarations_, "uvec2 ", name, "_address;\n");
  absl::StrAppend(&prologue_, "  ", name, "_address = uvec2(", low, ", ", word(0), ");\n");
  integer(StrCat(name, "_first"), layout.offset);
}

void Shader::input_by_offset(std::string_view name, const Operand& operand) {
  const DType dtype = operand.layout.dtype;
  std::string value;
  if (const auto deferred = list_.deferred.find(operand.buffer); deferred != list_.deferred.end()) {
    input(StrCat(name, "_source"), deferred->second);
    integer(StrCat(name, "_first"), operand.layout.offset);
    value = "$0_source($0_first + i)";
  } else {
    place(name, operand, /*writes=*/false);
    value = item_size(dtype) >= 4 ? "load_T($0_address, $0_first + i)"
                                  : "T(load_part($0_address, $0_first + i, $1))";
    if (dtype == DType::kI8) value = "wrap_T(" + value + ")";
  }
  declarations_ += instantiate(
      Substitute("T $0(int i) { return " + value + "; }\n", name, item_size(dtype)), dtype);
}

void Shader::input(std::string_view name, const Operand& operand) {
  check_countable(operand.layout.count());
  input_by_offset(StrCat(name, "_at"), operand);
  locator(StrCat(name, "_offset"), operand.layout.shape, operand.layout.strides);
  declarations_ += Substitute("$1 $0(int i) { return $0_at($0_offset(i)); }\n", name,
                              glsl_type(operand.layout.dtype));
}

void Shader::output(std::string_view name, const Operand& operand) {
  const DType dtype = operand.layout.dtype;
  place(name, operand, /*writes=*/true);
  locator(StrCat(name, "_offset"), operand.layout.shape, operand.layout.strides);
  const std::string store = item_size(dtype) >= 4
                                ? "store_T($0_address, $0_first + $0_offset(i), x)"
                                : "store_part($0_address, $0_first + $0_offset(i), $1, uint(x))";
  declarations_ += instantiate(
      Substitute("void set_$0(int i, T x) { " + store + "; }\n", name, item_size(dtype)), dtype);
}

void Shader::teams(std::int64_t size, std::int64_t spacing) {
  integer("team_size", size);
  integer("spacing", spacing);
  declare("int member, team, teams; shared T shared_values[THREADS];");
  prologue_ += R"(  member = thread / spacing % team_size;
  team = thread % spacing + thread / (spacing * team_size) * spacing;
  teams = THREADS / team_size;
)";
}

void Shader::team_merge(std::string_view name, const Op& op) {
  // Each subgroup, whatever its size, leaves one sum in shared memory.
  constexpr std::string_view kBySubgroups = R"(
  if (team_size == THREADS) {
    x = subgroupAdd(x);
    if (subgroupElect()) shared_values[gl_SubgroupID] = x;
    barrier();
    x = shared_values[0];
    for (uint i = 1u; i < gl_NumSubgroups; ++i) x += shared_values[i];
    barrier();
    return x;
  })";
  const bool by_subgroups = list_.features.subgroups && &op == &kAdd && dtype_ == DType::kF32;
  declare(Substitute(R"(
T $0(T x) { $1
  for (int distance = spacing; distance < spacing * team_size; distance *= 2) {
    shared_values[thread] = x;
    barrier();
    T other = shared_values[thread ^ distance];
    x = $2;
    barrier();
  }
  return x;
})",
                     name, by_subgroups ? kBySubgroups : "", formula(op, dtype_, {"x", "other"})));
}

void Shader::launch(std::int64_t groups, std::string_view body) && {
  if (groups == 0) return;
  check_countable(groups);
  launch_.groups = groups;
  launch_.source = Substitute(kFrame, launch_.record.size(), declarations_, prologue_,
                              instantiate(body, dtype_));
  list_.launches.push_back(std::move(launch_));
}

void Shader::launch_each(std::int64_t count, std::string_view body) && {
  constexpr std::int64_t kSpan = kThreads * kElementsToAThread;
  integer("count", count);
  std::move(*this).launch(divide_up(count, kSpan),
                          Substitute("  for (int i = group * $0 + thread; i < min(count, (group + "
                                     "1) * $0); i += THREADS) {\n$1\n  }",
                                     kSpan, body));
}

}  // namespace reel::internal::vulkan
