#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "reel/backends/vulkan/codegen/launch.h"
#include "reel/backends/vulkan/codegen/library.h"

namespace reel::internal::vulkan {

// The least power of two that is `count` or more, up to `most`.
std::int64_t lanes_for(std::int64_t count, std::int64_t most = kThreads);

// Builds a launch. Each call declares something for the body to use, and adds what that needs to
// the record. The body also has `group` and `thread`. Text is generic in the dtype: see library.h.
class Shader {
 public:
  Shader(LaunchList& list, DType dtype) : list_(list), dtype_(dtype) {}

  // An int. Throws kDevice for one that is too large.
  void integer(std::string_view name, std::int64_t value);
  void integers(std::initializer_list<std::pair<const char*, std::int64_t>> values) {
    for (const auto& [name, value] : values) integer(name, value);
  }
  // A value of any real dtype but a half.
  void number(std::string_view name, const Scalar& value, DType dtype);
  // `name(i)`: the offset of element i, in row-major order, of a shape with these strides.
  void locator(std::string_view name, const Shape& shape, const Strides& strides);

  // `name(i)` and `set_name(i, value)`, for element i in row-major order.
  void input(std::string_view name, const Operand& operand);
  void output(std::string_view name, const Operand& operand);
  // `name(offset)`, for the element that far from the first.
  void input_by_offset(std::string_view name, const Operand& operand);

  // Teams of `size` threads, `spacing` apart, where both are powers of two. A thread is `member` of
  // team `team`, of the workgroup's `teams`.
  void teams(std::int64_t size, std::int64_t spacing = 1);
  // `name(x)`: every member's x, merged by the elementwise `op`. All threads must call it together.
  void team_merge(std::string_view name, const Op& op);

  // Anything else, such as a function.
  void declare(std::string_view text);

  // Says that it may report a bad index.
  void may_fail() { launch_.can_fail = true; }

  void launch(std::int64_t groups, std::string_view body) &&;
  // Runs the body for each `i` below `count`.
  void launch_each(std::int64_t count, std::string_view body) &&;

 private:
  void check_countable(std::int64_t value) const;
  // The GLSL for a new word of the record.
  std::string word(std::uint32_t value);
  // Declares `name_address` and `name_first`.
  void place(std::string_view name, const Operand& operand, bool writes);

  LaunchList& list_;
  DType dtype_;
  Launch launch_;
  std::string declarations_;
  std::string prologue_;
};

}  // namespace reel::internal::vulkan
