// Times data-parallel training steps under mpirun, and prints one line of JSON for each workload,
// whose batch is the global one. docs/parallel.md gives the method.

#include <cstdio>
#include <string>

#include "benchmarks/timing.h"
#include "benchmarks/workloads.h"
#include "reel/mpi.h"

namespace reel::benchmarks {
namespace {

// Ranks must make the same calls, so a round is a count and not a time.
double seconds_in_step(const auto& action) {
  constexpr int kCalls = 10;
  return median_round([&] {
    const Clock::time_point start = Clock::now();
    for (int call = 0; call < kCalls; ++call) action();
    return seconds_since(start) / kCalls;
  });
}

void measure(const std::string& name, const ProcessGroup& group) {
  Workload workload = make_workload(name, {});
  for (auto& [input, target] : workload.batches) {
    input = contiguous(group.shard(input));
    target = contiguous(group.shard(target));
  }
  const Trainer trainer(workload.forward, workload.loss, optim::AdamW(workload.model.parameters()),
                        {.model = workload.model, .group = group});
  const double step = seconds_in_step([&] {
    const auto& [input, target] = workload.batches[trainer.steps() % workload.batches.size()];
    return trainer.train_step(input, target).loss.item<float>();
  });
  const Tensor gradients = randn({workload.model.parameter_count()});
  const double exchange = seconds_in_step([&] { return group.sum(gradients); });
  if (group.rank() != 0) return;
  std::printf(
      R"({"workload": "%s", "ranks": %d, "threads": %d, "step_us": %.0f, "exchange_us": %.0f, "gradient_mb": %.2f})"
      "\n",
      name.c_str(), group.size(), num_threads(), step * 1e6, exchange * 1e6,
      static_cast<double>(gradients.size() * sizeof(float)) / 1e6);
}

}  // namespace
}  // namespace reel::benchmarks

int main(int argc, char** argv) {
  try {
    if (argc < 2) throw std::invalid_argument("name the workloads, such as gpt-16");
    for (int i = 1; i < argc; ++i) reel::benchmarks::measure(argv[i], reel::mpi_world());
  } catch (const std::exception& error) {
    std::fprintf(stderr, "scaling: %s\n", error.what());
    return 1;
  }
}
