// How a shader finds its operands' elements, and loads and stores them.

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "reel/backends/vulkan/codegen/shader.h"

namespace reel::internal::vulkan {
namespace {

bool moves_by_quads(const Axis& axis) { return axis.step % 4 == 0; }

}  // namespace

AxisList::AxisList(std::initializer_list<Axis> axes) {
  for (const Axis& axis : axes) append(axis);
}

AxisList::AxisList(const Shape& shape, const Strides& strides) {
  for (std::size_t axis = 0; axis < shape.size(); ++axis) append({shape[axis], strides[axis]});
}

void AxisList::append(const Axis& axis) {
  count_ *= axis.extent;
  if (axis.extent <= 1) return;
  Axis& outer = axes_.back();
  const bool merges = outer.step == axis.step * axis.extent &&
                      outer.down == axis.down * axis.extent &&
                      outer.across == axis.across * axis.extent;
  if (outer.extent == 1 || merges) {
    outer = {outer.extent * axis.extent, axis.step, axis.down, axis.across};
  } else {
    axes_.push_back(axis);
  }
}

bool AxisList::keeps_quads() const { return std::ranges::all_of(axes_, moves_by_quads); }

bool AxisList::runs_in_quads() const {
  const Axis& last = axes_.back();
  return last.extent % 4 == 0 && last.step == 1 && last.down == 0 && last.across == 0 &&
         std::all_of(axes_.begin(), axes_.end() - 1, moves_by_quads);
}

std::string Shader::locating(
    std::string_view name, const AxisList& axes,
    absl::FunctionRef<std::string(const Axis&, const std::string&)> step_of) {
  check_countable(axes.count());
  std::string text;
  for (std::size_t i = axes.axes().size(); i-- > 1;) {
    const std::string extent = absl::StrCat(name, "_extent", i);
    divisor(extent, axes.axes()[i].extent);
    text += absl::Substitute("rest = over_$0(i); total += (i - rest * $0) * $1; i = rest; ", extent,
                             step_of(axes.axes()[i], absl::StrCat(name, "_step", i)));
  }
  return absl::StrCat("int rest; ", text, "return total + i * ",
                      step_of(axes.axes()[0], absl::StrCat(name, "_step")), ";");
}

void Shader::locator(std::string_view name, const AxisList& axes) {
  const std::string body = locating(name, axes, [&](const Axis& axis, const std::string& step) {
    integer(step, axis.step);
    return step;
  });
  declarations_ += absl::Substitute("int $0(int i) { int total = 0; $1 }\n", name, body);
}

void Shader::image_locator(std::string_view name, const AxisList& axes) {
  const std::string body = locating(name, axes, [&](const Axis& axis, const std::string& step) {
    const auto unless_zero = [&](const std::string& part, std::int64_t value) {
      if (value != 0) integer(part, value);
      return value != 0 ? part : "0";
    };
    integer(step, axis.step);
    const std::string down = unless_zero(step + "_down", axis.down);
    const std::string across = unless_zero(step + "_across", axis.across);
    return absl::StrCat("ivec3(", step, ", ", down, ", ", across, ")");
  });
  declarations_ += absl::Substitute("ivec3 $0(int i) { ivec3 total = ivec3(0); $1 }\n", name, body);
}

// The address is that of the lowest quad that the operand reaches, so that no index is negative.
std::string Shader::place(std::string_view name, const Operand& operand, bool writes,
                          std::string_view offset) {
  const Layout& layout = operand.layout;
  std::int64_t before = 0;
  std::int64_t after = 0;
  for (std::size_t axis = 0; axis < layout.shape.size() && layout.count() > 0; ++axis) {
    const std::int64_t reach = (layout.shape[axis] - 1) * layout.strides[axis];
    (reach < 0 ? before : after) += std::abs(reach);
  }
  if (before > 0 && list_.starts_quad(operand)) before = divide_up(before, 4) * 4;
  check_countable(before + after);
  const std::int64_t size = item_size(layout.dtype);
  const std::int64_t first = layout.count() > 0 ? layout.offset : 0;
  launch_.accesses.push_back({operand.buffer, writes, launch_.record.size(),
                              (first - before) * size, (first + after + 1) * size});
  const std::string address = absl::StrCat(name, "_address");
  const std::string low = word(0);
  variable("uvec2", address, absl::StrCat(low, ", ", word(0)));

  std::string index(offset);
  if (before > 0) {
    integer(absl::StrCat(name, "_first"), before);
    index = absl::StrCat(name, "_first + ", offset);
  }
  if ((before + after + 1) * size <= list_.features.near_bytes)
    return absl::StrCat(address, ", ", index);
  return absl::Substitute("advanced($0, $1, $2u), 0", address, index, size);
}

void Shader::input_by_offset(std::string_view name, const Operand& operand, Width width) {
  const DType dtype = operand.layout.dtype;
  const char* text = item_size(dtype) >= 4
                         ? "T $0(int i) { return load_T($1); }"
                         : "T $0(int i) { return wrap_T(T(load_part($1, ITEM_SIZE))); }";
  if (width == Width::kQuad) text = "Packed_T $0(int i) { return load_quad_T($1); }";
  declare(absl::Substitute(text, name, place(name, operand, /*writes=*/false, "i")), dtype);
}

void Shader::input_bytes(std::string_view name, const Operand& operand) {
  declare(absl::Substitute("uint $0(int i, int count) { return load_bytes($1, count); }", name,
                           place(name, operand, /*writes=*/false, "i")));
}

void Shader::input(std::string_view name, const Operand& operand, Width width) {
  const AxisList axes(operand.layout.shape, operand.layout.strides);
  const bool is_vector =
      width == Width::kQuad && axes.runs_in_quads() && list_.starts_quad(operand);
  input_by_offset(absl::StrCat(name, "_at"), operand, is_vector ? width : Width::kOne);
  locator(absl::StrCat(name, "_offset"), axes);
  const char* text = "T $0(int i) { return $0_at($0_offset(i)); }";
  if (is_vector) {
    text = "T4 $0(int i) { return unpacked_T($0_at($0_offset(i))); }";
  } else if (const Axis& last = axes.axes().back();
             width == Width::kQuad && last.step == 0 && last.extent % 4 == 0) {
    text = "T4 $0(int i) { return T4($0_at($0_offset(i))); }";
  } else if (width == Width::kQuad) {
    text = R"(T4 $0(int i) {
  T4 x;
  [[unroll]] for (int lane = 0; lane < 4; ++lane) x[lane] = $0_at($0_offset(i + lane));
  return x;
})";
  }
  declare(absl::Substitute(text, name), operand.layout.dtype);
}

void Shader::output(std::string_view name, const Operand& operand, Width width) {
  const DType dtype = operand.layout.dtype;
  const AxisList axes(operand.layout.shape, operand.layout.strides);
  const std::string at = place(name, operand, /*writes=*/true, absl::StrCat(name, "_offset(i)"));
  locator(absl::StrCat(name, "_offset"), axes);
  std::string text = item_size(dtype) >= 4
                         ? "void set_$0(int i, T x) { store_T($1, x); }"
                         : "void set_$0(int i, T x) { store_part($1, ITEM_SIZE, uint(x)); }";
  if (width == Width::kQuad && axes.runs_in_quads() && list_.starts_quad(operand)) {
    text = "void set_$0(int i, T4 x) { store_quad_T($1, packed_T(x)); }";
  } else if (width == Width::kQuad) {
    text += R"(
void set_$0(int i, T4 x) {
  [[unroll]] for (int lane = 0; lane < 4; ++lane) set_$0(i + lane, x[lane]);
})";
  }
  declare(absl::Substitute(text, name, at), dtype);
}

}  // namespace reel::internal::vulkan
