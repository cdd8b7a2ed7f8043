#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "reel/backends/vulkan/codegen/launch.h"
#include "reel/backends/vulkan/codegen/library.h"

namespace reel::internal::vulkan {

// The usual size of a workgroup: the most that all devices allow.
inline constexpr std::int64_t kThreads = 128;

// The work of loading or storing one element, or of one elementwise op at its dearest.
inline constexpr double kElementWork = 100;

// The least power of two that is `count` or more, up to `most`.
std::int64_t lanes_for(std::int64_t count, std::int64_t most = kThreads);

// How many turns of a short loop should start their loads before the first is used. A GPU waits
// hundreds of cycles for a load, and as long for several as for one.
inline std::int64_t turns_at_once(const Features& features) { return features.is_software ? 1 : 8; }

// How many neighbouring elements a thread takes at once. A quad is four, from a multiple of four.
enum class Width : std::uint8_t { kOne = 1, kQuad = 4 };
inline Width width_for(std::int64_t count) { return count % 4 == 0 ? Width::kQuad : Width::kOne; }

// An axis along which an index counts. Each step moves `step` elements in memory, and in an image
// it also moves `down` rows and `across` columns.
struct Axis {
  std::int64_t extent;
  std::int64_t step;
  std::int64_t down = 0;
  std::int64_t across = 0;
};

// The axes that one index counts through, with the last changing fastest.
class AxisList {
 public:
  // It drops axes of one element, and merges neighbours where it can.
  AxisList(std::initializer_list<Axis> axes = {});
  AxisList(const Shape& shape, const Strides& strides);

  const SmallVector<Axis, 4>& axes() const { return axes_; }
  std::int64_t count() const { return count_; }

  // Whether every offset is a multiple of four, and whether each quad of the index lies together at
  // such an offset.
  bool keeps_quads() const;
  bool runs_in_quads() const;

 private:
  void append(const Axis& axis);

  SmallVector<Axis, 4> axes_ = {{1, 0}};
  std::int64_t count_ = 1;
};

// Builds a launch. Each call declares something for the body to use, and adds what that needs to
// the record. The body also has `group`, `thread` and THREADS. Text is generic in the dtype: see
// library.h.
class Shader {
 public:
  Shader(LaunchList& list, DType dtype, std::int64_t threads = kThreads)
      : list_(list), dtype_(dtype), threads_(threads) {}

  const LaunchList& list() const { return list_; }
  DType dtype() const { return dtype_; }

  // An int. Throws kDevice for one that is too large.
  void integer(std::string_view name, std::int64_t value);
  void integers(std::initializer_list<std::pair<const char*, std::int64_t>> values) {
    for (const auto& [name, value] : values) integer(name, value);
  }
  // A positive int, and `over_name(i)`, which divides an int of 0 or more by it. A GPU has no
  // instruction that divides integers, so that is a product and a shift.
  void divisor(std::string_view name, std::int64_t value);
  // A value of any real dtype but a half.
  void number(std::string_view name, const Scalar& value, DType dtype);

  // `name(i)`: the offset of index i.
  void locator(std::string_view name, const AxisList& axes);
  // The same as an ivec3, with the row and the column after the offset.
  void image_locator(std::string_view name, const AxisList& axes);

  // `name(i)` and `set_name(i, value)`, for element i in row-major order, or the quad from there.
  void input(std::string_view name, const Operand& operand, Width width = Width::kOne);
  void output(std::string_view name, const Operand& operand, Width width = Width::kOne);
  // `name(offset)`, for the element that far from the first. A quad must be one that a vector load
  // can take, and comes as it is stored: see `Packed_T` in element_functions.cc.
  void input_by_offset(std::string_view name, const Operand& operand, Width width = Width::kOne);
  // `name(offset, count)`: a uint whose low bytes are those `count`, up to four, of a u8 operand.
  void input_bytes(std::string_view name, const Operand& operand);

  // For a body that serves either width: `V` is the type of a value or a quad, `EACH_LANE` loops
  // over one, and `LANE(x)` is then one element of it.
  void lanes(Width width);

  // Teams of `size` threads, `spacing` apart, where both are powers of two. A thread is `member` of
  // team `team`, of the workgroup's `teams`.
  void teams(std::int64_t size, std::int64_t spacing = 1);
  // `name(x)`: every member's x, merged by the elementwise `op`. All threads must call it together.
  void team_merge(std::string_view name, const Op& op);

  // Anything else, such as a function.
  void declare(std::string_view text) { declare(text, dtype_); }
  void declare(std::string_view text, DType dtype);

  // What is declared from here on is read from the record wherever it is used, and not at the
  // start. That suits what is used once or after a loop, which then takes up no registers until
  // then.
  void read_words_at_use() { reads_at_use_ = true; }

  // Says that it may report a bad index.
  void may_fail() { launch_.can_fail = true; }

  void launch(std::int64_t groups, double work, std::string_view body) &&;
  // Runs the body for each `i` below `count`, or for each multiple of four. `turns` says how many
  // times it goes through its operands for one element.
  void launch_each(std::int64_t count, std::string_view body, Width width = Width::kOne,
                   double turns = 1) &&;

 private:
  void check_countable(std::int64_t value) const;
  // The GLSL for a new word of the record.
  std::string word(std::uint32_t value);
  // Gives a name to a value that comes from the record.
  void variable(std::string_view type, std::string_view name, std::string_view value);
  // The statements of a locator, where `step_of(axis, name)` declares one step and gives its GLSL.
  std::string locating(std::string_view name, const AxisList& axes,
                       absl::FunctionRef<std::string(const Axis&, const std::string&)> step_of);
  // Gives the GLSL for the address and the index of `offset` elements past the operand's first.
  std::string place(std::string_view name, const Operand& operand, bool writes,
                    std::string_view offset);

  LaunchList& list_;
  DType dtype_;
  std::int64_t threads_;
  Launch launch_;
  std::string declarations_;
  std::string prologue_;
  bool reads_at_use_ = false;
  bool uses_subgroups_ = false;
};

}  // namespace reel::internal::vulkan
