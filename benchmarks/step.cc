// Times training steps, and prints one line of JSON for each workload. docs/performance.md gives
// the method.

#include <cstdio>
#include <string>
#include <vector>

#include "benchmarks/timing.h"
#include "benchmarks/workloads.h"

namespace reel::benchmarks {
namespace {

void measure(const std::string& name, const TrainerOptions& options) {
  const Workload workload = make_workload(name, options);
  std::size_t steps = 0;
  const auto step = [&] {
    const auto& [input, target] = workload.batches[steps++ % workload.batches.size()];
    return workload.trainer.train_step(input, target).loss.item<float>();
  };
  const Clock::time_point start = Clock::now();
  const float first_loss = step();
  const double first_step = seconds_since(start);
  const double each_step = seconds_per_call(step);
  std::printf(
      R"({"peer": "reel", "workload": "%s", "step_us": %.1f, "first_step_ms": %.1f, "first_loss": %.4f, "last_loss": %.4f})"
      "\n",
      name.c_str(), each_step * 1e6, first_step * 1e3, first_loss, step());
}

void run(const std::vector<std::string>& arguments) {
  const auto refuse = [](const std::string& cause) {
    throw Error(ErrorKind::kInvalidArgument,
                cause + "\nusage: step [--device cpu|vulkan|vulkan:N] [--eager] WORKLOAD...");
  };
  TrainerOptions options;
  std::vector<std::string> names;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (arguments[i] == "--eager") {
      options.compile = false;
    } else if (arguments[i] == "--device") {
      if (++i == arguments.size()) refuse("--device takes a name");
      set_default_device(Device::named(arguments[i]));
    } else {
      names.push_back(arguments[i]);
    }
  }
  if (names.empty()) refuse("no workload is named");
  for (const std::string& name : names) measure(name, options);
}

}  // namespace
}  // namespace reel::benchmarks

int main(int argc, char** argv) {
  try {
    reel::benchmarks::run({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "step: %s\n", error.what());
    return 1;
  }
}
