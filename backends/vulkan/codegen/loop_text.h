#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "reel/backends/vulkan/codegen/shader.h"

// The GLSL of fused elementwise programs, on their own or inside another kernel.
namespace reel::internal::vulkan {

// A step, with the elementwise loops that run inside its kernel.
struct FusedStep : Step {
  // For each of its first two inputs, the loop that makes it, in which case it is never stored.
  std::array<std::optional<Step>, 2> prologues = {};
  // A loop that reads its one result, which is then stored only if something else needs it.
  std::optional<Step> epilogue = {};
  bool stores_result = true;
};

// Whether a loop's operands are all of dtypes that come in quads on every device.
bool has_quad_dtypes(const Step& loop);

// Statements that compute the program of `loop`, where `load(n)` gives the GLSL for input n. Value
// number 3 is `v3`.
std::string program_text(const Step& loop, absl::FunctionRef<std::string(int)> load);

// Declares the operands of `loop`, and gives statements that run it for element `i`, or for the
// quad from there. With `is_given`, its first input is not loaded, and is the variable `given`.
std::string declare_loop(Shader& shader, const Step& loop, Width width, bool is_given = false);

// `name(offset)`: as Shader::input_by_offset, of an operand that `prologue` may make.
void declare_source(Shader& shader, std::string_view name, const Operand& operand,
                    const std::optional<Step>& prologue, Width width);

// What becomes of each value that a kernel computes, as a loop whose first input is that value.
class Finish {
 public:
  // It stores values of its own dtype, or f32 ones in a half type, after adding `addend`.
  explicit Finish(const Operand& result, const std::optional<Operand>& addend = {});
  // The same for the result of a step, and then its epilogue.
  explicit Finish(const FusedStep& step, const std::optional<Operand>& addend = {});

  // The type of what it is given.
  const TensorType& type() const { return loop_.inputs[0].layout; }
  // Whether its code is short enough to repeat for each value that a thread holds.
  bool is_light() const;
  double work() const;

  // `finish(i, value)`, for element i in row-major order, or the quad from there.
  void declare(Shader& shader, Width width) const;

 private:
  // Appends a loop whose inputs in `buffer` are the latest value.
  void chain(const Step& next, int buffer);

  Step loop_;
};

}  // namespace reel::internal::vulkan
