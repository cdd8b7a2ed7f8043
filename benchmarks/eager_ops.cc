// Times single eager ops on small tensors, and prints one line of JSON for each.
// docs/performance.md gives the method.

#include <cstdio>

#include "benchmarks/timing.h"
#include "reel/reel.h"

namespace reel::benchmarks {
namespace {

// Each op takes the one before's result, so history builds up, and freeing it is timed too.
template <typename Op>
void measure(const char* name, Op op) {
  constexpr int kChain = 100;
  const Variable start(rand({4, 4}));
  const double seconds = seconds_per_call([&] {
    Tensor x = start;
    for (int i = 0; i < kChain; ++i) x = op(x);
  });
  std::printf("{\"op\": \"%s\", \"recorded_ns\": %.0f}\n", name, seconds / kChain * 1e9);
}

void run() {
  const Variable weight(eye(4));
  const Variable row(ones({4}));
  measure("add", [&](const Tensor& x) { return x + weight; });
  measure("multiply_broadcast", [&](const Tensor& x) { return x * row; });
  measure("multiply_number", [](const Tensor& x) { return x * 1.001; });
  measure("tanh", [](const Tensor& x) { return tanh(x); });
  measure("sum", [&](const Tensor& /*x*/) { return sum(weight, 0, /*keepdims=*/true); });
  measure("transpose", [](const Tensor& x) { return transpose(x); });
  measure("matmul", [&](const Tensor& x) { return matmul(x, weight); });
  measure("softmax", [](const Tensor& x) { return softmax(x); });
}

}  // namespace
}  // namespace reel::benchmarks

int main() { reel::benchmarks::run(); }
