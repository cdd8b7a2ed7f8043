// What Reel asks of the driver, counted where it calls Vulkan.

#include <numeric>
#include <set>

#include "reel/backends/vulkan/codegen/shader.h"
#include "reel/backends/vulkan/runtime/gpu.h"
#include "reel/backends/vulkan/runtime/schedule.h"
#include "reel/graph/passes/passes.h"
#include "tests/backends/new_process.h"
#include "tests/support.h"

namespace reel {
namespace {

using namespace internal::vulkan;

struct Calls {
  int submissions;
  int waits;
  int dispatches;
  int barriers;
  int patches;
  std::multiset<VkDeviceSize> copies;
};

Calls calls;
Functions real_functions;

template <auto kFunction, int Calls::* kCount>
void count() {
  vk.*kFunction = [](auto... arguments) {
    ++(calls.*kCount);
    return (real_functions.*kFunction)(arguments...);
  };
}

class VulkanCommands : public testing::Test {
 protected:
  VulkanCommands() {
    set_default_device(Device::vulkan());
    real_functions = vk;
    count<&Functions::QueueSubmit, &Calls::submissions>();
    count<&Functions::WaitForFences, &Calls::waits>();
    count<&Functions::CmdDispatch, &Calls::dispatches>();
    count<&Functions::CmdPipelineBarrier, &Calls::barriers>();
    count<&Functions::CmdUpdateBuffer, &Calls::patches>();
    vk.CmdCopyBuffer = [](auto commands, auto from, auto to, auto regions, auto* region) {
      calls.copies.insert(region->size);
      real_functions.CmdCopyBuffer(commands, from, to, regions, region);
    };
  }
  ~VulkanCommands() override { vk = real_functions; }

  static void start_counting() {
    Gpu::of(Device::vulkan()).stream.finish();
    calls = {};
  }
};

Trainer expert_trainer() {
  const nn::MixtureOfExperts model(96, 20);
  return {model, data::sample_loss, optim::AdamW(model.parameters())};
}

TEST_F(VulkanCommands, AStepOfTheExpertsIsOneSubmissionOfRecordedWork) {
  const Trainer trainer = expert_trainer();
  const auto samples = data::synthetic_samples(64);
  start_counting();
  trainer.train_step(samples).loss.item<float>();
  // These are all that the plan holds, and those that folded its constants.
  EXPECT_LE(calls.dispatches, 120);
  RecordProperty("dispatches", calls.dispatches);
  for (int step = 1; step < 16; ++step) trainer.train_step(samples).loss.item<float>();

  const Memory& memory = Gpu::of(Device::vulkan()).memory;
  const std::int64_t allocations = memory.allocations();
  for (int step = 0; step < 3; ++step) {
    start_counting();
    const Tensor loss = trainer.train_step(samples).loss;
    EXPECT_EQ(calls.waits, 0);
    EXPECT_LT(loss.item<float>(), 3);
    EXPECT_EQ(calls.submissions, 1);
    EXPECT_EQ(calls.dispatches, 0);
    // The features and the labels go there, and the loss and `applied` come back.
    EXPECT_EQ(calls.copies, (std::multiset<VkDeviceSize>{64 * 96 * 4, 64 * 20 * 4, 4, 1}));
    // At most the addresses of those four change.
    EXPECT_LE(calls.patches, 20);
  }
  EXPECT_EQ(memory.allocations(), allocations);
}

TEST_F(VulkanCommands, ALoopOfKnownLengthAndItsGradientNeverWaitForTheDevice) {
  const nn::GRU gru(4, 4);
  const auto slope = compile([&](const Tensor& x) { return backward(sum(gru(x).output)); });
  const Tensor x = ones({2, 50, 4});
  slope(x);
  start_counting();
  slope(x);
  EXPECT_EQ(calls.waits, 0);
  EXPECT_EQ(calls.submissions, 1);
  EXPECT_EQ(calls.dispatches, 0);
}

TEST_F(VulkanCommands, EagerOpsShareASubmissionAndWaitOnlyForWhatTheyRead) {
  const Tensor x = ones({1000}) + 1;
  x[0].item<float>();
  start_counting();
  const std::vector<Tensor> apart = {x * x, x + x, -x};
  EXPECT_EQ(calls.dispatches, 3);
  EXPECT_LE(calls.barriers, 1);
  calls.barriers = 0;
  const Tensor joined = apart[0] * apart[2];
  EXPECT_EQ(calls.barriers, 1);
  EXPECT_EQ(calls.submissions, 0);
  EXPECT_EQ(joined[999].item<float>(), -8);
  EXPECT_EQ(calls.submissions, 1);
}

TEST_F(VulkanCommands, ABlockIsNotWrittenAgainWhileItMayStillBeRead) {
  constexpr int kOddSize = 77'777;
  Tensor x = ones({kOddSize});
  const Tensor other = ones({1});
  const Tensor doubled = x + x;
  x = {};
  calls = {};
  const Tensor in_its_place = contiguous(broadcast_to(other, {kOddSize}));
  EXPECT_EQ(calls.barriers, 1);
}

// The validation layer cannot follow a shader through an address, so this looks for races itself.
void expect_no_race(const Schedule& schedule) {
  const auto overlap = [&](int a, int b) {
    const auto is_placed = [&](int i) {
      return schedule.buffers[i].kind == internal::Buffer::Kind::kTemporary;
    };
    const auto starts_before_end = [&](int one, int other) {
      const auto [block, offset] = schedule.homes[other];
      return schedule.homes[one].first == block &&
             schedule.homes[one].second < offset + schedule.buffers[other].bytes;
    };
    return a == b ||
           (is_placed(a) && is_placed(b) && starts_before_end(a, b) && starts_before_end(b, a));
  };
  std::vector<bool> is_written(schedule.buffers.size());
  for (const Schedule::Stage& stage : schedule.stages) {
    std::vector<std::pair<const Launch*, Access>> accesses;
    for (const Schedule::Group& batch : stage) {
      for (const Launch& launch : batch) {
        for (const Access& access : launch.accesses) accesses.emplace_back(&launch, access);
      }
    }
    for (const auto& [writer, write] : accesses) {
      const bool is_temporary =
          schedule.buffers[write.buffer].kind == internal::Buffer::Kind::kTemporary;
      ASSERT_TRUE(write.writes || !is_temporary || is_written[write.buffer]);
      for (const auto& [launch, access] : accesses) {
        // A launch may update in place, and the parts of a concat are written side by side.
        const bool is_allowed =
            access.buffer == write.buffer && (launch == writer || access.writes);
        ASSERT_FALSE(write.writes && overlap(write.buffer, access.buffer) && !is_allowed);
      }
    }
    for (const auto& [launch, access] : accesses)
      is_written[access.buffer] = is_written[access.buffer] || access.writes;
  }
}

Schedule schedule_of(const Graph& graph) {
  const internal::Plan plan = make_plan(optimize(internal::data_of(graph)));
  return {plan, Gpu::of(Device::vulkan()).adapter.features,
          internal::SmallVector<bool, 8>(plan.buffers.size(), true)};
}

TEST_F(VulkanCommands, OneDispatchUpdatesEveryWeightAndNoStageHasARace) {
  const Trainer trainer = expert_trainer();
  trainer.train_step(data::synthetic_samples(64));
  const Schedule schedule = schedule_of(trainer.graph());
  expect_no_race(schedule);
  ASSERT_EQ(schedule.stages.back().size(), 1);
  EXPECT_EQ(schedule.stages.back()[0].size(), nn::MixtureOfExperts(96, 20).parameters().size());
}

TEST_F(VulkanCommands, AConvolutionDoesNotStoreItsWindows) {
  const auto f = [](const Tensor& x, const Tensor& w) { return conv2d(moveaxis(x, 3, 1), w); };
  const Schedule schedule = schedule_of(trace(f, {{"x", {2, 32, 32, 8}}, {"w", {8, 8, 5, 5}}}));
  expect_no_race(schedule);
  EXPECT_LT(schedule.block_bytes[0], 2 * 8 * 32 * 32 * 4);
}

int dispatches_in(const Schedule& schedule) {
  int count = 0;
  for (const Schedule::Stage& stage : schedule.stages) count += static_cast<int>(stage.size());
  return count;
}

TEST_F(VulkanCommands, AttentionWithAMaskNeedsMemoryLinearInItsInputs) {
  const auto slopes = [](const Tensor& q, const Tensor& k, const Tensor& v, const Tensor& mask) {
    const auto f = [&](const std::vector<Tensor>& x) {
      return sum(square(scaled_dot_product_attention(x[0], x[1], x[2], {.mask = mask})));
    };
    return grad(f)(std::vector{q, k, v});
  };
  const std::vector<Extent> shape = {1, 4, 4096, 64};
  const Schedule schedule = schedule_of(trace(
      slopes, {{"q", shape}, {"k", shape}, {"v", shape}, {"mask", {4096, 4096}, DType::kBool}}));
  expect_no_race(schedule);
  // The scores would be 64 times one input.
  EXPECT_LE(schedule.block_bytes[0], 5 * (4 * 4096 * 64 * 4));
  EXPECT_LE(dispatches_in(schedule), 7);
}

TEST_F(VulkanCommands, ADepthwiseConvolutionNeedsMemoryLinearInItsInputs) {
  const auto slopes = [](const Tensor& x, const Tensor& w) {
    const auto f = [](const std::vector<Tensor>& in) {
      return sum(square(conv2d(in[0], in[1], {}, {.padding = 3, .groups = 64})));
    };
    return grad(f)(std::vector{x, w});
  };
  const Schedule schedule =
      schedule_of(trace(slopes, {{"x", {8, 64, 56, 56}}, {"w", {64, 1, 7, 7}}}));
  expect_no_race(schedule);
  // The windows would be 49 times the image.
  EXPECT_LE(schedule.block_bytes[0], 4 * (8 * 64 * 56 * 56 * 4));
  EXPECT_LE(dispatches_in(schedule), 8);
}

TEST_F(VulkanCommands, AProductRunsTheLoopsBeforeAndAfterIt) {
  const auto f = [](const Tensor& x, const Tensor& w, const Tensor& b) {
    return gelu(linear(x * 2, w, b)) + x;
  };
  const Schedule schedule = schedule_of(trace(f, {{"x", {512, 64}}, {"w", {64, 64}}, {"b", {64}}}));
  EXPECT_EQ(dispatches_in(schedule), 1);
  EXPECT_EQ(schedule.block_bytes[0], 0);
}

TEST_F(VulkanCommands, SmallLoopsThatFollowOneAnotherAreOneDispatch) {
  const auto cell = [](const Tensor& gates, const Tensor& old) {
    const Tensor forget = sigmoid(slice(gates, 1, 0, 16));
    const Tensor candidate = tanh(slice(gates, 1, 16, 32));
    const Tensor state = forget * old + candidate;
    return std::tuple(forget, candidate, state, tanh(state));
  };
  const Schedule schedule = schedule_of(trace(cell, {{"gates", {8, 32}}, {"old", {8, 16}}}));
  expect_no_race(schedule);
  EXPECT_EQ(dispatches_in(schedule), 1);
}

TEST_F(VulkanCommands, MoreExpertsTakeNoMoreDispatches) {
  const auto dispatches = [](int experts) {
    const nn::MixtureOfExperts model(96, 20, {.experts = experts, .top_k = 2});
    return dispatches_in(schedule_of(trace(model, {{"x", {64, 96}}})));
  };
  EXPECT_EQ(dispatches(64), dispatches(32));
}

TEST_F(VulkanCommands, AWriteOfRowsCostsWhatItWrites) {
  const Variable table(zeros({100'000, 16}));
  const auto write = [&](const Tensor& rows, const Tensor& values) {
    table.assign(scatter_add(table, rows, values, 0));
    return rows;
  };
  const Schedule schedule =
      schedule_of(trace(write, {{"rows", {32}, DType::kI32}, {"values", {32, 16}}}));
  for (const Schedule::Stage& stage : schedule.stages) {
    for (const Schedule::Group& group : stage) EXPECT_LE(group[0].groups * kThreads, 32 * 16);
  }
}

TEST_F(VulkanCommands, TheChecksOfAllGradientsShareDispatches) {
  const auto dispatches = [](int depth) {
    std::vector<Variable> weights;
    std::generate_n(std::back_inserter(weights), depth, [] { return Variable(ones({8, 8})); });
    const auto model = [&](Tensor x) {
      for (const Variable& weight : weights) x = matmul(x, weight);
      return x;
    };
    const auto loss = [](const Tensor& y, const Tensor& wanted) { return mse_loss(y, wanted); };
    const Trainer trainer(model, loss, optim::SGD(weights, {.learning_rate = 0.1}));
    trainer.train_step(ones({8, 8}), ones({8, 8}));
    const Schedule schedule = schedule_of(trainer.graph());
    expect_no_race(schedule);
    return dispatches_in(schedule);
  };
  // A layer adds a product and its two gradients, and nothing for its check.
  EXPECT_LE(dispatches(12) - dispatches(8), 4 * 3);
}

TEST_F(VulkanCommands, TheGradientsOfAProductOfHalvesUseCooperativeMatrices) {
  const auto slopes = [](const Tensor& a, const Tensor& b) {
    return grad([](const std::vector<Tensor>& x) { return sum(square(matmul(x[0], x[1]))); })(
        std::vector{a, b});
  };
  const Graph graph = trace(slopes, {{"a", {64, 48}, DType::kF16}, {"b", {48, 32}, DType::kF16}});
  const internal::Plan plan = make_plan(optimize(internal::data_of(graph)));
  const Features features{
      .subgroups = true, .matrix_shapes = {{DType::kF16, 16, 16, 16}}, .subgroup_size = 32};
  const Schedule schedule(plan, features,
                          internal::SmallVector<bool, 8>(plan.buffers.size(), true));
  std::size_t products = 0;
  for (const Schedule::Stage& stage : schedule.stages) {
    for (const Schedule::Group& group : stage)
      products += group[0].source.find("coopMatMulAdd") != std::string::npos ? group.size() : 0;
  }
  EXPECT_EQ(products, 3);
}

TEST_F(VulkanCommands, AnUpdateThatMayKeepTheOldValueStartsFewWorkgroups) {
  const std::int64_t cores = Gpu::of(Device::vulkan()).adapter.features.cores;
  const std::int64_t count = cores * 40'000 + 4;
  const Variable table(ones({count}));
  const auto update = [&](const Tensor& doubles) {
    table.assign(where(doubles, table * 2, table));
    return doubles;
  };
  const Schedule schedule = schedule_of(trace(update, {{"doubles", {}, DType::kBool}}));
  for (const Schedule::Stage& stage : schedule.stages) {
    for (const Schedule::Group& group : stage) EXPECT_LE(group[0].groups, 32 * cores);
  }
  const auto doubled = compile(update);
  const auto kept = compile([&](const Tensor& is) { table.assign(where(is, table, table + 1)); });
  for (const bool is : {false, true}) {
    doubled(scalar(is));
    kept(scalar(is));
  }
  EXPECT_EQ(std::ranges::count(Tensor(table).to_vector<float>(), 4), count);
}

TEST_F(VulkanCommands, AnEagerOpOfAKnownKindBuildsNoShader) {
  const Tensor x = ones({50, 8});
  const EagerKernels& eager = Gpu::of(Device::vulkan()).eager;
  exp(x[0]);
  const std::size_t known = eager.size();
  for (int row = 1; row < 50; ++row) exp(x[row]);
  EXPECT_EQ(eager.size(), known);
}

TEST_F(VulkanCommands, ALargeReadHasSeveralPartsUnderWay) {
  const Tensor x = ones({8 << 20});
  start_counting();
  vk.WaitForFences = [](auto... arguments) {
    EXPECT_GE(calls.submissions, std::min(++calls.waits + 2, 8));
    return real_functions.WaitForFences(arguments...);
  };
  EXPECT_EQ(x.to(Device::cpu())[-1].item<float>(), 1);
  EXPECT_EQ(calls.waits, 8);
}

// It counts workgroups where they reach the driver. Each of a product makes an equal part of it.
TEST(VulkanSubmissions, NoneExceedsItsBudget) {
  static std::map<VkCommandBuffer, double> groups;
  static std::vector<double> submitted;
  in_new_process([] {
    setenv("REEL_VULKAN_WITHOUT", "long_submissions", 1);
    set_default_device(Device::vulkan());
    const Tensor x = ones({512, 64});
    const Tensor w = ones({64, 512});
    const auto product = [](const Tensor& a, const Tensor& b) { return matmul(a, b); };
    Gpu& gpu = Gpu::of(Device::vulkan());
    gpu.stream.finish();
    real_functions = vk;
    vk.CmdDispatch = [](auto commands, auto count, auto... rest) {
      groups[commands] += count;
      real_functions.CmdDispatch(commands, count, rest...);
    };
    vk.CmdExecuteCommands = [](auto commands, auto count, auto* inner) {
      groups[commands] += groups[*inner];
      real_functions.CmdExecuteCommands(commands, count, inner);
    };
    vk.QueueSubmit = [](auto queue, auto count, auto* info, auto fence) {
      submitted.push_back(std::exchange(groups[*info->pCommandBuffers], 0));
      return real_functions.QueueSubmit(queue, count, info, fence);
    };
    for (const auto& run : std::vector<std::function<Tensor(const Tensor&, const Tensor&)>>{
             product, compile(product)}) {
      submitted.clear();
      run(x, w);
      const std::vector<float> sums = run(x, w).to_vector<float>();
      EXPECT_EQ(std::ranges::count(sums, 64), 512 * 512);
      const double each =
          2 * (2.0 * 512 * 64 * 512) / std::reduce(submitted.begin(), submitted.end());
      EXPECT_LE(std::ranges::max(submitted) * each, gpu.adapter.features.submission_work);
    }
  });
}

}  // namespace
}  // namespace reel
