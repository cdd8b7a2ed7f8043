#include "reel/training/data/sample_file.h"

#include <cmath>

#include <absl/strings/ascii.h>

#include "reel/core/io/file.h"
#include "reel/core/io/json.h"
#include "reel/training/data/line_reader.h"

namespace reel::data {
namespace {

using namespace internal;

std::vector<float> read_numbers(const Json& sample, const char* key, std::int64_t count) {
  const Json::array_t& list = as_array(member(sample, key), key);
  if (std::ssize(list) != count)
    fail(ErrorKind::kFile, "expected ", count, " ", key, ", but there are ", list.size());
  std::vector<float> numbers;
  numbers.reserve(count);
  for (const Json& value : list) {
    if (!value.is_number() || !std::isfinite(value.get<float>())) {
      fail_expected(value, to_text(key, '[', numbers.size(), ']'),
                    "a finite number that f32 can hold");
    }
    numbers.push_back(value.get<float>());
  }
  return numbers;
}

}  // namespace

std::vector<LocalSample> read_samples(const std::filesystem::path& path) {
  std::vector<LocalSample> samples;
  for_each_line(path, [&](std::string_view line) {
    if (!absl::StripLeadingAsciiWhitespace(line).starts_with('{')) {
      fail(ErrorKind::kFile, "expected JSON Lines, with a whole object on each line, not ",
           excerpt(line));
    }
    const Json sample = parse_json(line);
    samples.push_back({read_numbers(sample, "features", kFeatureCount),
                       read_numbers(sample, "labels", kLabelCount)});
  });
  if (samples.empty()) fail_file(path, "the file is empty: it has no samples");
  return samples;
}

}  // namespace reel::data
