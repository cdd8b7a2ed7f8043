#include "reel/core/tensor/dtype.h"

#include <algorithm>
#include <array>
#include <ostream>

namespace reel {
namespace internal {
namespace {

constexpr std::array<std::string_view, kDTypeCount> kNames = {
    "bool", "u8",   "i8",  "u32", "i32",       "i64",
    "f16",  "bf16", "f32", "f64", "complex64", "complex128"};

}  // namespace

std::string_view dtype_name(DType dtype) { return kNames.at(static_cast<std::size_t>(dtype)); }

std::optional<DType> dtype_named(std::string_view name) {
  const auto* found = std::ranges::find(kNames, name);
  if (found == kNames.end()) return std::nullopt;
  return static_cast<DType>(found - kNames.begin());
}

}  // namespace internal

std::ostream& operator<<(std::ostream& out, DType dtype) {
  return out << internal::dtype_name(dtype);
}

}  // namespace reel
