// What Reel asks of the driver, counted where it calls Vulkan.

#include <set>

#include "reel/backends/vulkan/runtime/gpu.h"
#include "reel/backends/vulkan/runtime/schedule.h"
#include "reel/graph/passes/passes.h"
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
    const auto& offsets = schedule.arena.offsets;
    return a == b ||
           (is_placed(a) && is_placed(b) && offsets[a] < offsets[b] + schedule.buffers[b].bytes &&
            offsets[b] < offsets[a] + schedule.buffers[a].bytes);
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
  return {make_plan(optimize(internal::data_of(graph))),
          Gpu::of(Device::vulkan()).adapter.features};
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
  const auto f = [](const Tensor& x, const Tensor& w) { return conv2d(x, w); };
  const Schedule schedule = schedule_of(trace(f, {{"x", {2, 8, 32, 32}}, {"w", {8, 8, 5, 5}}}));
  expect_no_race(schedule);
  EXPECT_LT(schedule.arena.bytes, 2 * 8 * 32 * 32 * 4);
}

}  // namespace
}  // namespace reel
