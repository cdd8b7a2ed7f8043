#pragma once

#include <span>
#include <string>
#include <string_view>

#include "reel/backends/vulkan/codegen/features.h"
#include "reel/core/tensor/dtype.h"

// GLSL that is generic in a dtype, and the functions that any shader may call.
//
// In such text `T` is the type that holds the dtype's values, and `T4` a vector of four. A name
// that ends in `_T` gets the dtype's name there. `IS_WIDE` says whether it is f64, and then real
// literals are doubles. `ITEM_SIZE` is its bytes. Bools and 8-bit integers are held in 32 bits, and
// halves as their bits.
namespace reel::internal::vulkan {

const char* glsl_type(DType dtype);
std::string instantiate(std::string_view generic, DType dtype);

// A whole shader: `source`, behind its preamble and the functions that it calls.
std::string link(const std::string& source, const Features& features);

// A call of `name_f32` finds an entry of that name, or else instantiates `name_T`.
struct LibraryEntry {
  std::string_view name;
  std::string_view text;
};

std::span<const LibraryEntry> element_functions();
std::span<const LibraryEntry> exact_functions();
std::span<const LibraryEntry> math_functions();
std::span<const LibraryEntry> special_functions();

}  // namespace reel::internal::vulkan
