#include "reel/backends/vulkan/runtime/settings.h"

#include <algorithm>
#include <cstdlib>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "reel/core/base/fail.h"

namespace reel::internal::vulkan {
namespace {

constexpr std::pair<std::string_view, bool Features::*> kFeatureNames[] = {
    {"f64", &Features::f64},
    {"i64", &Features::i64},
    {"narrow_stores", &Features::narrow_stores},
    {"subgroups", &Features::subgroups},
    {"f16_matrices", &Features::f16_matrices},
    {"bf16_matrices", &Features::bf16_matrices},
    {"subnormal_f16", &Features::keeps_tiny_f16},
    {"nan_f32", &Features::keeps_nan_f32},
    {"nan_f64", &Features::keeps_nan_f64}};

// These bring a limit down to where small work meets it.
constexpr std::pair<std::string_view, void (*)(Features&)> kLimitNames[] = {
    {"long_dispatches", [](Features& features) { features.most_groups = 7; }},
    {"long_submissions", [](Features& features) { features.submission_work = 1e7; }},
    {"near_addresses", [](Features& features) { features.near_bytes = 64; }},
    {"large_workgroups", [](Features& features) {
       features.most_threads = Features().most_threads;
       features.shared_bytes = Features().shared_bytes;
     }}};

constexpr std::pair<std::string_view, Tuning> kTuningNames[] = {
    {"off", Tuning::kOff}, {"same_bits", Tuning::kSameBits}, {"any", Tuning::kAny}};

// Null if the table has no such name.
template <typename Value, std::size_t N>
const Value* find_named(const std::pair<std::string_view, Value> (&table)[N],
                        std::string_view name) {
  const auto* row = std::ranges::find(table, name, &std::pair<std::string_view, Value>::first);
  return row != std::end(table) ? &row->second : nullptr;
}

}  // namespace

void apply_settings(Features& features) {
  const char* list = std::getenv("REEL_VULKAN_WITHOUT");
  for (const std::string_view name :
       absl::StrSplit(list != nullptr ? list : "", ',', absl::SkipEmpty())) {
    if (const auto* feature = find_named(kFeatureNames, name)) {
      features.** feature = false;
    } else if (const auto* lower = find_named(kLimitNames, name)) {
      (*lower)(features);
    } else {
      fail(ErrorKind::kInvalidArgument, "REEL_VULKAN_WITHOUT: there is no feature ", name);
    }
  }
  features.f16_matrices &= features.subgroups;
  features.bf16_matrices &= features.subgroups;
  std::erase_if(features.matrix_shapes, [&](const MatrixShape& shape) {
    return !(shape.dtype == DType::kF16 ? features.f16_matrices : features.bf16_matrices);
  });
  if (const char* name = std::getenv("REEL_VULKAN_TUNE")) {
    const Tuning* tuning = find_named(kTuningNames, name);
    if (tuning == nullptr) {
      fail(ErrorKind::kInvalidArgument, "REEL_VULKAN_TUNE is \"", name,
           "\", expected off, same_bits or any");
    }
    features.tuning = *tuning;
  }
}

std::vector<std::string> feature_names(const Features& features) {
  std::vector<std::string> names;
  for (const auto& [name, member] : kFeatureNames) {
    if (features.*member) names.emplace_back(name);
  }
  return names;
}

std::optional<std::int64_t> mebibytes_setting(const char* variable) {
  const char* text = std::getenv(variable);
  if (text == nullptr) return {};
  std::uint32_t mebibytes = 0;
  if (!absl::SimpleAtoi(text, &mebibytes) || mebibytes == 0)
    fail(ErrorKind::kInvalidArgument, variable, " is \"", text, "\", expected a positive number");
  return std::int64_t{mebibytes} << 20;
}

}  // namespace reel::internal::vulkan
