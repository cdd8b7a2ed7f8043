// Times training steps, and prints one line of JSON for each workload. docs/performance.md gives
// the method.

#include <cstdio>
#include <iostream>
#include <map>
#include <string>
#include <vector>

#include <CLI/CLI.hpp>

#include "benchmarks/memory.h"
#include "benchmarks/timing.h"
#include "benchmarks/workloads.h"

namespace reel::benchmarks {
namespace {

struct Flags {
  Sizes sizes;
  bool eager = false;
  bool no_update = false;
  bool profile = false;
  DType precision = DType::kF32;
  double round_seconds = kRoundSeconds;
  std::int64_t soak = 0;
};

// From a batch to its loss.
Metric make_step(const Workload& workload, const Flags& flags) {
  if (flags.no_update) {
    const auto differentiate = compile([&](const Tensor& x, const Tensor& y) {
      const Tensor loss = workload.loss(workload.forward(x), y);
      return std::pair(loss, backward(loss));
    });
    return [=](const Tensor& x, const Tensor& y) { return differentiate(x, y).first; };
  }
  const Trainer trainer(workload.forward, workload.loss, workload.make_optimizer(),
                        {.compile = !flags.eager, .precision = flags.precision});
  return [=](const Tensor& x, const Tensor& y) { return trainer.train_step(x, y).loss; };
}

void measure(const std::string& name, const Flags& flags) {
  const Workload workload = make_workload(name, flags.sizes);
  const Metric train = make_step(workload, flags);
  std::size_t steps = 0;
  const auto step = [&] {
    const auto& [input, target] = workload.batches[steps++ % workload.batches.size()];
    return train(input, target).item<float>();
  };
  const Clock::time_point start = Clock::now();
  const float first_loss = step();
  const double first_step = seconds_since(start);
  const double each_step = seconds_per_call(step, flags.round_seconds);
  if (flags.profile) {
    const Profiler profiler;
    seconds_per_call(step, flags.round_seconds);
    for (const Profile& profile : profiler.profiles()) std::cerr << profile;
  }
  const double peak = memory_mebibytes("VmHWM:");
  for (std::int64_t i = 0; i < flags.soak; ++i) step();
  std::printf(
      R"({"peer": "reel", "workload": "%s", "step_us": %.1f, "first_step_ms": %.1f, "first_loss": %.4f, "last_loss": %.4f, "peak_mib": %.1f, "growth_mib": %.1f})"
      "\n",
      name.c_str(), each_step * 1e6, first_step * 1e3, first_loss, step(), peak,
      memory_mebibytes("VmHWM:") - peak);
}

int run(int argc, char** argv) {
  CLI::App app("Times training steps.", "step");
  Flags flags;
  std::vector<std::string> names;
  std::string device = "cpu";
  app.add_option("WORKLOAD", names,
                 "A model, a batch size and perhaps a width: moe-64, resnet-16-32")
      ->required();
  app.add_option("--device", device, "cpu, vulkan or vulkan:N");
  app.add_flag("--eager", flags.eager, "Run op by op");
  app.add_flag("--no-update", flags.no_update, "Time the loss and its gradients alone")
      ->excludes("--eager");
  const std::map<std::string, DType> precisions = {
      {"f32", DType::kF32}, {"bf16", DType::kBF16}, {"f16", DType::kF16}};
  app.add_option_function<std::string>(
         "--precision", [&](const std::string& name) { flags.precision = precisions.at(name); },
         "Of the products, for mixed precision")
      ->check(CLI::IsMember(precisions))
      ->excludes("--no-update");
  app.add_flag("--profile", flags.profile, "Then print the time of each kernel");
  app.add_option("--round", flags.round_seconds, "The seconds of each round");
  app.add_option("--soak", flags.soak, "Further steps, over which the memory's growth is measured");
  app.add_option("--width", flags.sizes.width, "Of any model but cnn and gpt");
  app.add_option("--depth", flags.sizes.mixture.depth, "Of moe");
  app.add_option("--experts", flags.sizes.mixture.experts, "Of moe");
  app.add_option("--top-k", flags.sizes.mixture.top_k, "Of moe");
  CLI11_PARSE(app, argc, argv);
  set_default_device(Device::named(device));
  for (const std::string& name : names) measure(name, flags);
  return 0;
}

}  // namespace
}  // namespace reel::benchmarks

int main(int argc, char** argv) {
  try {
    return reel::benchmarks::run(argc, argv);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "step: %s\n", error.what());
    return 1;
  }
}
