// A shader's frame, its numbers and its teams. operands.cc has how it reaches memory.

#include "reel/backends/vulkan/codegen/shader.h"

#include <bit>

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "reel/backends/vulkan/codegen/formulas.h"
#include "reel/core/ir/primitives.h"

namespace reel::internal::vulkan {
namespace {

using absl::StrCat;
using absl::Substitute;

// Shaders count with ints. This leaves them room to step past an end.
constexpr std::int64_t kLargestInteger = (std::int64_t{1} << 31) - (1 << 20);

// Most GPUs take this many times as long over f64 as over f32.
constexpr double kWideSlowdown = 32;

// A workgroup finds its launch among those of the dispatch by bisection. Its threads then bring the
// whole record into the cache at once, for a test that never holds. Otherwise each part of it would
// be a miss of its own, one after another.
constexpr std::string_view kFrame = R"(
#define THREADS $0
layout(local_size_x = THREADS) in;
layout(buffer_reference, buffer_reference_align = 4) restrict readonly buffer Records { uint at[]; };
layout(push_constant) uniform Dispatch { Records records; int launches; uint first_group; };
#define FAULT Words(uvec2(records.at[record + 2], records.at[record + 3]))
int record, group, thread;
$2
void main() {
  uint whole_group = first_group + gl_WorkGroupID.x;
  record = 0;
  for (int end = launches; end - record > 1;) {
    int middle = (record + end) / 2;
    if (records.at[middle * $1] <= whole_group) record = middle; else end = middle;
  }
  record *= $1;
  uint is_guarded = records.at[record + 1];
  uint touched = records.at[record + min(int(gl_LocalInvocationID.x) * 4, $1 - 1)];
  if (touched >> 1 == 0x7FFFFFFFu + uint(launches)) FAULT.at[0] = 0u;
  if (is_guarded != 0u && FAULT.at[3] != 0u) return;
  group = int(whole_group - records.at[record]);
  thread = int($3);
$4$5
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

void Shader::variable(std::string_view type, std::string_view name, std::string_view value) {
  if (reads_at_use_)
    return absl::StrAppend(&declarations_, "#define ", name, " ", type, "(", value, ")\n");
  absl::StrAppend(&declarations_, type, " ", name, ";\n");
  absl::StrAppend(&prologue_, "  ", name, " = ", type, "(", value, ");\n");
}

void Shader::declare(std::string_view text, DType dtype) {
  absl::StrAppend(&declarations_, instantiate(text, dtype), "\n");
}

void Shader::check_countable(std::int64_t value) const {
  if (value > kLargestInteger || value < -kLargestInteger) {
    fail(ErrorKind::kDevice, list_.op->name, ": ", list_.device, " counts elements up to ",
         kLargestInteger, ", and this needs ", value);
  }
}

void Shader::integer(std::string_view name, std::int64_t value) {
  check_countable(value);
  variable("int", name, word(value));
}

// This is Granlund and Montgomery's method, which is exact for dividends below 2^31.
void Shader::divisor(std::string_view name, std::int64_t value) {
  const auto by = static_cast<std::uint64_t>(std::max<std::int64_t>(value, 1));
  integer(name, static_cast<std::int64_t>(by));
  const int shift = std::bit_width(by - 1);
  variable("uint", StrCat(name, "_factor"),
           word(((std::uint64_t{1} << (31 + shift)) + by - 1) / by));
  variable("uint", StrCat(name, "_shift"), word(shift));
  declarations_ += Substitute(
      "int over_$0(int i) { return int(high_product(uint(i) << 1, $0_factor) >> $0_shift); }\n",
      name);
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
  variable(glsl_type(dtype), name, text);
}

void Shader::lanes(Width width) {
  declare(width == Width::kQuad ? R"(
#define V T4
#define EACH_LANE [[unroll]] for (int lane = 0; lane < 4; ++lane)
#define LANE(x) x[lane])"
                                : R"(
#define V T
#define EACH_LANE
#define LANE(x) x)");
}

void Shader::teams(std::int64_t size, std::int64_t spacing) {
  integers({{"team_size", size}, {"spacing", spacing}});
  declare("int member, team, teams; shared T shared_values[THREADS];");
  prologue_ += R"(  member = thread >> findLSB(spacing) & team_size - 1;
  team = (thread & spacing - 1) + (thread >> findLSB(spacing * team_size)) * spacing;
  teams = THREADS >> findLSB(team_size);
)";
}

// Members exchange values in pairs, at each distance in turn. Within a subgroup that is a shuffle,
// and otherwise it goes through shared memory, with the same bits either way.
void Shader::team_merge(std::string_view name, const Op& op) {
  uses_subgroups_ = list_.features.subgroups && dtype_ != DType::kI64;
  const std::string merged = formula(op, dtype_, {"x", "other"});
  const std::string shuffles = Substitute(R"(
  for (; distance < min(spacing * team_size, $1); distance *= 2) {
    T other = subgroupShuffleXor(x, uint(distance));
    x = $0;
  })",
                                          merged, list_.features.subgroup_size);
  declare(Substitute(R"(
T $0(T x) {
  int distance = spacing;$1
  for (; distance < spacing * team_size; distance *= 2) {
    shared_values[thread] = x;
    barrier();
    T other = shared_values[thread ^ distance];
    x = $2;
    barrier();
  }
  return x;
})",
                     name, uses_subgroups_ ? shuffles : "", merged));
}

void Shader::launch(std::int64_t groups, double work, std::string_view body) && {
  if (groups == 0) return;
  check_countable(groups);
  launch_.groups = groups;
  launch_.work = real_dtype(dtype_) == DType::kF64 ? work * kWideSlowdown : work;
  // Vulkan does not say which threads of a workgroup make up a subgroup.
  const std::string thread =
      uses_subgroups_
          ? StrCat("gl_SubgroupID * ", list_.features.subgroup_size, " + gl_SubgroupInvocationID")
          : "gl_LocalInvocationID.x";
  launch_.source = Substitute(kFrame, threads_, launch_.record.size(), declarations_, thread,
                              prologue_, instantiate(body, dtype_));
  list_.launches.push_back(std::move(launch_));
}

void Shader::launch_each(std::int64_t count, std::string_view body, Width width, double turns) && {
  const int lanes = static_cast<int>(width);
  const double work = static_cast<double>(count * std::ssize(launch_.accesses)) * kElementWork;
  integer("count", count);
  std::move(*this).launch(divide_up(count, threads_ * lanes), work * turns,
                          Substitute(R"(
  int i = (group * THREADS + thread) * $0;
  if (i >= count) return;$1)",
                                     lanes, body));
}

}  // namespace reel::internal::vulkan
