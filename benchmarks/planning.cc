// Times the tracing and planning of ever larger training steps, to show how the time grows.

#include <algorithm>
#include <cstdio>
#include <limits>
#include <vector>

#include "benchmarks/everyday_models.h"
#include "benchmarks/timing.h"
#include "reel/reel.h"

namespace reel::benchmarks {
namespace {

// A layer is more than ten nodes, with its gradients and its updates.
void measure(const char* form, int layers, bool in_series) {
  std::vector<nn::Linear> linears;
  std::vector<Variable> parameters;
  for (int i = 0; i < layers; ++i) {
    for (const Variable& parameter : linears.emplace_back(8, 8).parameters())
      parameters.push_back(parameter);
  }
  const optim::AdamW optimizer(parameters);
  const auto step = compile([&](const Tensor& x) {
    Tensor y = x;
    for (const nn::Linear& linear : linears) y = y + tanh(linear(in_series ? y : x));
    optimizer.step(backward(mean(y)));
  });
  const Clock::time_point start = Clock::now();
  step.prepare(ones({4, 8}));
  const double seconds = seconds_since(start);
  std::printf(R"({"form": "%s", "layers": %d, "ms": %.1f, "us_per_layer": %.1f})"
              "\n",
              form, layers, seconds * 1e3, seconds * 1e6 / layers);
}

// The plans of the LSTM tagger are small, so the best of several counts.
void measure_tagger(std::int64_t length) {
  const nn::Sequential tagger = make_tagger(128);
  const optim::AdamW optimizer(tagger.parameters());
  const Tensor tokens = zeros({32, length}, DType::kI32);
  double seconds = std::numeric_limits<double>::infinity();
  for (int round = 0; round < 20; ++round) {
    const auto step = compile([&](const Tensor& x, const Tensor& y) {
      optimizer.step(backward(cross_entropy(tagger(x), y, {.class_axis = -1})));
    });
    const Clock::time_point start = Clock::now();
    step.prepare(tokens, tokens);
    seconds = std::min(seconds, seconds_since(start));
  }
  std::printf(R"({"form": "tagger", "length": %ld, "ms": %.2f})"
              "\n",
              length, seconds * 1e3);
}

}  // namespace
}  // namespace reel::benchmarks

int main() {
  for (const int layers : {100, 1000, 10'000}) {
    reel::benchmarks::measure("deep", layers, /*in_series=*/true);
    reel::benchmarks::measure("broad", layers, /*in_series=*/false);
  }
  for (const int length : {10, 1000}) reel::benchmarks::measure_tagger(length);
}
