#include "reel/tools/cli/common/inputs.h"

#include <absl/functional/overload.h>

#include "reel/core/base/files/file.h"
#include "reel/training/data/local_sample.h"
#include "reel/training/tables/text/input_file.h"

namespace reel::cli {

using namespace internal;

bool is_array_file(const std::filesystem::path& path) {
  // Looking into a pipe would use its bytes up.
  if (!std::filesystem::is_regular_file(path)) return false;
  const FileFormat format = InputFile(path).format();
  return format == FileFormat::kIdx || format == FileFormat::kNpy;
}

Tensor encode_array(const data::ArrayEncoding& encoding, const Tensor& array,
                    const std::filesystem::path& path) {
  return in_file(path, [&] { return data::encode(encoding, array); });
}

Tensor as_sample_rows(const Tensor& array, std::int64_t width, const std::filesystem::path& path) {
  return encode_array({.shape = {width}, .scalings = {data::Scaling()}}, array, path);
}

data::TargetEncoding target_of(const data::Encoding& encoding) {
  const auto of_samples = [](data::SampleEncoding) {
    data::TargetEncoding outcomes;
    for (int i = 0; i < data::kOutcomeCount; ++i) outcomes.labels.push_back(std::to_string(i));
    return outcomes;
  };
  return std::visit(absl::Overload{of_samples, [](const auto& other) { return other.target; }},
                    encoding);
}

}  // namespace reel::cli
