// Compiles the kernels of training steps with RADV, AMD's open driver, and reads their machine
// code. It fails if one spills registers, or if an inner loop has too few multiply-adds. RADV needs
// no GPU for this, and another Vulkan device holds the tensors. tests/backends/with_driver sets
// both up.

#include <algorithm>
#include <cstdio>
#include <map>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "benchmarks/workloads.h"
#include "reel/backends/vulkan/runtime/pipelines.h"
#include "reel/backends/vulkan/runtime/schedule.h"
#include "reel/core/ir/primitives.h"
#include "reel/graph/passes/passes.h"
#include "reel/graph/plan/profile_log.h"

namespace reel::benchmarks {
namespace {

using namespace internal;
using namespace internal::vulkan;

// The least share of multiply-adds among the vector instructions of an inner loop.
constexpr double kOfLargeProducts = 0.75;
constexpr double kOfDenseConvolutions = 0.60;
// An image with fewer channels, such as a photograph, cannot be read in quads.
constexpr std::int64_t kFewestChannels = 4;

struct MachineCode {
  std::uint64_t registers = 0;
  std::uint64_t spills = 0;
  // Of the loop with the most multiply-adds. Loads and stores are vector instructions too.
  int multiply_adds = 0;
  int vector_instructions = 0;

  double share() const { return static_cast<double>(multiply_adds) / vector_instructions; }
};

bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> starts) {
  return std::ranges::any_of(starts,
                             [&](std::string_view start) { return text.starts_with(start); });
}

// A loop runs from a label to a branch back to it.
void count_inner_loop(std::string_view assembly, MachineCode& code) {
  std::map<std::string_view, std::pair<int, int>> counts_at;
  int multiply_adds = 0;
  int vectors = 0;
  for (const std::string_view line : absl::StrSplit(assembly, '\n')) {
    const std::vector<std::string_view> words =
        absl::StrSplit(line, absl::ByAnyChar(" \t:"), absl::SkipEmpty());
    if (words.empty()) continue;
    if (words[0].starts_with("BB")) counts_at[words[0]] = {multiply_adds, vectors};
    multiply_adds += starts_with_any(words[0], {"v_fma_f32", "v_fmac_f32"}) ? 1 : 0;
    vectors += starts_with_any(words[0], {"v_", "ds_", "global_", "buffer_"}) ? 1 : 0;
    if (!absl::StrContains(words[0], "branch") || !counts_at.contains(words[1])) continue;
    const auto [adds_before, vectors_before] = counts_at[words[1]];
    if (multiply_adds - adds_before <= code.multiply_adds) continue;
    code.multiply_adds = multiply_adds - adds_before;
    code.vector_instructions = vectors - vectors_before;
  }
}

class Radv {
 public:
  explicit Radv(const Adapter& adapter)
      : features(adapter.features),
        device_(
            open_device(adapter, VK_KHR_PIPELINE_EXECUTABLE_PROPERTIES_EXTENSION_NAME, &wanted_)),
        pipelines_(adapter, device_,
                   VK_PIPELINE_CREATE_CAPTURE_STATISTICS_BIT_KHR |
                       VK_PIPELINE_CREATE_CAPTURE_INTERNAL_REPRESENTATIONS_BIT_KHR) {}

  const MachineCode& compile(const std::string& source) {
    const auto [known, is_new] = known_.try_emplace(source);
    if (is_new) {
      const VkPipelineExecutableInfoKHR shader{VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_INFO_KHR,
                                               nullptr, pipelines_.find(source)};
      read_statistics(shader, known->second);
      count_inner_loop(assembly_of(shader), known->second);
    }
    return known->second;
  }

  const Features& features;

 private:
  void read_statistics(const VkPipelineExecutableInfoKHR& shader, MachineCode& code) const {
    const auto get = reinterpret_cast<PFN_vkGetPipelineExecutableStatisticsKHR>(
        vk.GetDeviceProcAddr(device_, "vkGetPipelineExecutableStatisticsKHR"));
    const VkPipelineExecutableStatisticKHR blank{
        VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_STATISTIC_KHR};
    for (const auto& statistic :
         list_of([&](auto... list) { get(device_, &shader, list...); }, blank)) {
      const std::string_view name = statistic.name;
      if (name == "VGPRs") code.registers = statistic.value.u64;
      if (starts_with_any(name, {"Spilled", "Scratch"})) code.spills += statistic.value.u64;
    }
  }

  std::string assembly_of(const VkPipelineExecutableInfoKHR& shader) const {
    const auto get = reinterpret_cast<PFN_vkGetPipelineExecutableInternalRepresentationsKHR>(
        vk.GetDeviceProcAddr(device_, "vkGetPipelineExecutableInternalRepresentationsKHR"));
    auto forms = list_of([&](auto... list) { get(device_, &shader, list...); },
                         VkPipelineExecutableInternalRepresentationKHR{
                             VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_INTERNAL_REPRESENTATION_KHR});
    const auto form = std::ranges::find(forms, std::string_view("Assembly"), [](const auto& each) {
      return std::string_view(each.name);
    });
    if (form == forms.end()) fail(ErrorKind::kDevice, "RADV gives no assembly");
    std::string text(form->dataSize, '\0');
    form->pData = text.data();
    auto count = static_cast<std::uint32_t>(forms.size());
    get(device_, &shader, &count, forms.data());
    return text;
  }

  VkPhysicalDevicePipelineExecutablePropertiesFeaturesKHR wanted_{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PIPELINE_EXECUTABLE_PROPERTIES_FEATURES_KHR, nullptr,
      VK_TRUE};
  VkDevice device_;
  Pipelines pipelines_;
  std::map<std::string, MachineCode> known_;
};

// What the kernels of one graph come to. It prints each that falls short.
struct Tally {
  // `least_share` is asked of the graph's products.
  void add(const Plan& plan, double least_share) {
    std::map<int, std::vector<std::int64_t>> control_bytes;
    for (int index = 0; index < std::ssize(plan.steps); ++index) {
      control_bytes[index] = {};
      for (const Plan& body : plan.steps[index].bodies) add(body, least_share);
    }
    const Schedule schedule(plan, radv.features, SmallVector<bool, 8>(plan.buffers.size(), true),
                            nullptr, control_bytes);
    for (const Schedule::Stage& stage : schedule.stages) {
      for (const Schedule::Group& group : stage) {
        if (group[0].source.empty()) continue;
        ++dispatches;
        for (const Launch& launch : group) add(plan.steps[launch.steps[0]], launch, least_share);
      }
    }
  }

  void add(const Step& step, const Launch& launch, double least_share) {
    const MachineCode& code = radv.compile(launch.source);
    kernels.insert(&code);
    registers = std::max(registers, code.registers);
    const bool is_convolution = step.op == &kConvolution || step.op == &kConvolutionTranspose ||
                                step.op == &kConvolutionWeight;
    if (is_convolution)
      least_share = step.inputs[0].layout.shape[3] >= kFewestChannels ? kOfDenseConvolutions : 0;
    const bool counts = least_share > 0 && absl::StrContains(launch.source, "      multiply();");
    if (counts) share = std::min(share, code.share());
    if (code.spills == 0 && (!counts || code.share() >= least_share)) return;
    const KernelProfile kernel = profile_of(step);
    std::printf("FAILED: %s %s: %lu spills, and %d multiply-adds in %d\n", kernel.name.c_str(),
                kernel.shapes.c_str(), code.spills, code.multiply_adds, code.vector_instructions);
    has_passed = false;
  }

  Radv& radv;
  std::set<const MachineCode*> kernels = {};
  int dispatches = 0;
  std::uint64_t registers = 0;
  double share = 1;
  bool has_passed = true;
};

bool report(Radv& radv, const std::string& name, const Graph& graph, double least_share = 0) {
  Tally tally{radv};
  tally.add(make_plan(optimize(data_of(graph))), least_share);
  std::printf("%-20s %4d dispatches, %3zu kernels, at most %3lu registers", name.c_str(),
              tally.dispatches, tally.kernels.size(), tally.registers);
  if (tally.share < 1) std::printf(", at least %.0f%% multiply-adds", 100 * tally.share);
  std::printf("\n");
  return tally.has_passed;
}

Graph step_of(const Workload& workload, DType precision) {
  const Trainer trainer(workload.forward, workload.loss, workload.make_optimizer(),
                        {.precision = precision});
  const auto spec = [](const char* name, const Tensor& x) {
    return TensorSpec{name, {x.shape().begin(), x.shape().end()}, x.dtype()};
  };
  return trace([&](const Tensor& x, const Tensor& y) { return trainer.train_step(x, y).loss; },
               {spec("x", workload.batches[0].input), spec("y", workload.batches[0].target)});
}

bool run(std::span<char*> workloads) {
  const auto amd = std::ranges::find_if(adapters(), [](const Adapter& adapter) {
    return absl::StrContains(adapter.info.name, "RADV");
  });
  if (amd == adapters().end()) fail(ErrorKind::kDevice, "no device is RADV's");
  set_default_device(adapters().back().info.device);
  Radv radv(*amd);

  const auto products = [](const Tensor& a, const Tensor& b) {
    return std::tuple(matmul(a, b), matmul(transpose(a), b), matmul(a, transpose(b)));
  };
  bool has_passed =
      report(radv, "4096 cubed", trace(products, {{"a", {4096, 4096}}, {"b", {4096, 4096}}}),
             kOfLargeProducts);
  for (const char* name : workloads) {
    const Workload workload = make_workload(name, {});
    for (const DType precision : {DType::kF32, DType::kF16})
      has_passed &= report(radv, to_text(name, ' ', precision), step_of(workload, precision));
  }
  return has_passed;
}

}  // namespace
}  // namespace reel::benchmarks

int main(int argc, char** argv) {
  try {
    return reel::benchmarks::run({argv + 1, argv + argc}) ? 0 : 1;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "machine_code: %s\n", error.what());
    return 1;
  }
}
