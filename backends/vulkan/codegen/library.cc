#include "reel/backends/vulkan/codegen/library.h"

#include <algorithm>
#include <array>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "reel/core/base/fail.h"

namespace reel::internal::vulkan {
namespace {

// Calls `visit` on each name and number of `text`, and on each character between them.
template <typename Visit>
void for_each_token(std::string_view text, Visit visit) {
  for (std::size_t start = 0, end = 0; start < text.size(); start = end) {
    const bool is_number = absl::ascii_isdigit(text[start]);
    const auto continues = [&](char c) {
      return absl::ascii_isalnum(c) || c == '_' || (is_number && c == '.');
    };
    while (end < text.size() &&
           (continues(text[end]) || (is_number && text[end] == '-' && text[end - 1] == 'e')))
      ++end;
    end = std::max(end, start + 1);
    visit(text.substr(start, end - start));
  }
}

const std::string& name_of(DType dtype) {
  static const auto& names = *new std::array<std::string, kDTypeCount>([] {
    std::array<std::string, kDTypeCount> all;
    for (std::size_t i = 0; i < all.size(); ++i) all[i] = to_text(static_cast<DType>(i));
    return all;
  }());
  return names[static_cast<std::size_t>(dtype)];
}

const char* quad_type(DType dtype) {
  const std::string_view one = glsl_type(dtype);
  if (is_floating(dtype) && !is_half(dtype)) return one == "float" ? "vec4" : "dvec4";
  if (one == "int64_t") return "i64vec4";
  return one == "int" ? "ivec4" : "uvec4";
}

const LibraryEntry* find_entry(std::string_view name) {
  for (const std::span<const LibraryEntry> entries :
       {element_functions(), exact_functions(), math_functions(), special_functions()}) {
    const auto found = std::ranges::find(entries, name, &LibraryEntry::name);
    if (found != entries.end()) return &*found;
  }
  return nullptr;
}

// Empty if the library has no such function.
std::string definition_of(std::string_view name) {
  for (int i = 0; i < static_cast<int>(kDTypeCount); ++i) {
    const auto dtype = static_cast<DType>(i);
    if (!name.ends_with('_' + name_of(dtype))) continue;
    const LibraryEntry* entry = find_entry(name);
    if (entry == nullptr) entry = find_entry(std::string(name.substr(0, name.rfind('_'))) + "_T");
    return entry != nullptr ? instantiate(entry->text, dtype) + '\n' : "";
  }
  const LibraryEntry* entry = find_entry(name);
  return entry != nullptr ? std::string(entry->text) + '\n' : "";
}

void define_callees(std::string_view text, absl::flat_hash_set<std::string>& seen,
                    std::string& out) {
  for_each_token(text, [&](std::string_view token) {
    if (!absl::ascii_isalpha(token[0]) || !seen.emplace(token).second) return;
    const std::string definition = definition_of(token);
    define_callees(definition, seen, out);
    out += definition;
  });
}

}  // namespace

const char* glsl_type(DType dtype) {
  constexpr std::array<const char*, kDTypeCount> kTypes = {"uint",  "uint",    "int",  "uint",
                                                           "int",   "int64_t", "uint", "uint",
                                                           "float", "double",  "vec2", "dvec2"};
  return kTypes[static_cast<std::size_t>(dtype)];
}

std::string instantiate(std::string_view generic, DType dtype) {
  const bool is_wide = dtype == DType::kF64;
  std::string text;
  for_each_token(generic, [&](std::string_view token) {
    if (token == "T") {
      text += glsl_type(dtype);
    } else if (token == "T4") {
      text += quad_type(dtype);
    } else if (token == "IS_WIDE") {
      text += is_wide ? "true" : "false";
    } else if (token == "ITEM_SIZE") {
      text += std::to_string(item_size(dtype));
    } else if (token.ends_with("_T")) {
      text.append(token.substr(0, token.size() - 1)).append(name_of(dtype));
    } else {
      text += token;
      if (is_wide && absl::ascii_isdigit(token[0]) && absl::StrContains(token, '.')) text += "lf";
    }
  });
  return text;
}

std::string link(const std::string& source, const Features& features) {
  absl::flat_hash_set<std::string> seen;
  std::string callees;
  define_callees(source, seen, callees);

  std::string text = "#version 460\n";
  const auto require = [&](const char* extension) {
    text += to_text("#extension ", extension, " : require\n");
  };
  require("GL_EXT_buffer_reference");
  require("GL_EXT_buffer_reference_uvec2");
  require("GL_EXT_control_flow_attributes");
  require("GL_EXT_spirv_intrinsics");
  if (!features.i64) {
    text += "#define I64_IN_WORDS\n#define int64_t uvec2\n#define pack64 uvec2\n";
  } else if (seen.contains("int64_t") || seen.contains("i64vec4")) {
    require("GL_EXT_shader_explicit_arithmetic_types_int64");
  }
  if (seen.contains("gl_SubgroupID")) require("GL_KHR_shader_subgroup_shuffle");
  if (seen.contains("coopmat")) {
    require("GL_KHR_cooperative_matrix");
    require("GL_KHR_memory_scope_semantics");
    require(seen.contains("bfloat16_t") ? "GL_EXT_bfloat16"
                                        : "GL_EXT_shader_explicit_arithmetic_types_float16");
  }
  if (features.narrow_stores) {
    require("GL_EXT_shader_8bit_storage");
    require("GL_EXT_shader_16bit_storage");
    text += "#define NARROW_STORES\n";
  }
  // The capability and the mode are both SignedZeroInfNanPreserve.
  const auto keep_nan = [&](int width) {
    text += to_text("spirv_execution_mode(capabilities = [4466], 4461, ", width, ");\n");
  };
  if (features.keeps_nan_f32) keep_nan(32);
  if (features.keeps_nan_f64 &&
      (seen.contains("double") || seen.contains("dvec2") || seen.contains("dvec4")))
    keep_nan(64);
  if (features.keeps_tiny_f16 && seen.contains("decode_f16")) {
    // The capability and the mode are both DenormPreserve.
    text += "#define KEEPS_TINY_F16\nspirv_execution_mode(capabilities = [4464], 4459, 16);\n";
    if (features.ties_f16_to_f64)
      text += "spirv_execution_mode(capabilities = [4464], 4459, 64);\n";
  }
  return text + callees + source;
}

}  // namespace reel::internal::vulkan
