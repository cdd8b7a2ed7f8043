#include "reel/tools/cli/common/device_rates.h"

#include <chrono>
#include <functional>
#include <tuple>

#include <absl/strings/str_format.h>

#include "reel/core/base/fail.h"
#include "reel/core/ops.h"
#include "reel/core/ops/statistics/random.h"
#include "reel/graph/trace/compile.h"

namespace reel::cli {
namespace {

constexpr double kMeasuredSeconds = 0.25;
// A product doubles in size up to this, for as long as the next would not take much longer than
// that.
constexpr std::int64_t kLargestProduct = 4096;
// This is past every device's caches.
constexpr std::int64_t kStreamedElements = std::int64_t{1} << 26;
constexpr int kChainedKernels = 200;

// The seconds of one call among many, of which only the last is waited for.
double seconds_per_call(const std::function<Tensor()>& call) {
  const auto seconds_of = [&](int calls) {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 1; i < calls; ++i) call();
    std::ignore = flatten(call())[0].to(Device::cpu());
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  };
  seconds_of(1);
  for (int calls = 1;; calls *= 4) {
    if (const double seconds = seconds_of(calls); seconds >= kMeasuredSeconds)
      return seconds / calls;
  }
}

std::string product_rate(DType dtype, Device device) {
  const auto product = compile([](const Tensor& x) { return matmul(x, x); });
  for (std::int64_t size = 256;; size *= 2) {
    const Tensor x = randn({size, size}, dtype, device);
    const double seconds = seconds_per_call([&] { return product(x); });
    if (size < kLargestProduct && 8 * seconds < kMeasuredSeconds) continue;
    return absl::StrFormat("  %-12s %10.1f GFLOP/s, at %d cubed\n",
                           internal::to_text(dtype, " product"),
                           2e-9 * static_cast<double>(size * size * size) / seconds, size);
  }
}

}  // namespace

std::string measure_rates(Device device) {
  std::string lines;
  for (const DType dtype : {DType::kF32, DType::kF16, DType::kBF16})
    lines += product_rate(dtype, device);

  const auto negate = compile([](const Tensor& x) { return -x; });
  const Tensor large = rand({kStreamedElements}, DType::kF32, device);
  absl::StrAppendFormat(&lines, "  %-12s %10.1f GB/s, read and written\n", "memory",
                        8e-9 * kStreamedElements / seconds_per_call([&] { return negate(large); }));

  // No two of these fuse, and each waits for the one before.
  const auto chain = compile([](Tensor x) {
    for (int i = 0; i < kChainedKernels; ++i) x = softmax(x);
    return x;
  });
  const Tensor small = rand({4}, DType::kF32, device);
  absl::StrAppendFormat(&lines, "  %-12s %10.2f us, in a compiled call\n", "launch",
                        1e6 * seconds_per_call([&] { return chain(small); }) / kChainedKernels);
  absl::StrAppendFormat(&lines, "  %-12s %10.2f us, with its result read\n", "call",
                        1e6 * seconds_per_call([&] { return negate(small).to(Device::cpu()); }));
  return lines;
}

}  // namespace reel::cli
