// One model over the CPU and two Vulkan devices. The expected values are those of one device.

#include "tests/stand_in_driver.h"
#include "tests/support.h"

namespace reel {
namespace {

using In = const Tensor&;

constexpr Device kCpu = Device::cpu();
constexpr Device kFirst = Device::vulkan(0);
constexpr Device kSecond = Device::vulkan(1);

class TwoDevices : public testing::Environment {
  void SetUp() override {
    setenv("REEL_VULKAN_MEMORY_MIB", "256", 1);
    stand_in::list_twice(/*is_one_device=*/false);
  }
};

const testing::Environment* const kTwoDevices = testing::AddGlobalTestEnvironment(new TwoDevices);

// Each step's loss, and then the score on the last batch in eval mode.
std::vector<double> losses(const std::array<Device, 3>& devices, TrainerOptions options) {
  manual_seed(0);
  const nn::Sequential front{nn::Embedding(200, 8), nn::Flatten(), nn::Linear(24, 16)};
  const nn::Sequential middle{nn::BatchNorm1d(16), nn::Gelu(), nn::Dropout(0.2),
                              nn::Linear(16, 16)};
  const nn::Sequential back{nn::LayerNorm(16), nn::Linear(16, 5)};
  front.to(devices[0]);
  middle.to(devices[1]);
  back.to(devices[2]);
  const nn::Sequential model{front, middle, back};
  const Trainer trainer(model, cross_entropy,
                        optim::AdamW(model.parameters(), {.learning_rate = 0.01, .epsilon = 1e-4}),
                        std::move(options));
  const Tensor x = randint(0, 200, {20, 12, 3});
  const Tensor y = select(x, 2, 0) % 5;
  std::vector<double> all;
  all.reserve(21);
  for (int step = 0; step < 20; ++step)
    all.push_back(trainer.train_step(x[step], y[step]).loss.item<float>());
  all.push_back(cross_entropy(trainer.predict(x[0]).to(kCpu), y[0]).item<float>());
  return all;
}

TEST(SeveralDevices, AModelFollowsTheLossesOfOneDevice) {
  for (const TrainerOptions& options : std::vector<TrainerOptions>{
           {}, {.compile = false}, {.max_gradient_norm = 0.5, .accumulate = 2}}) {
    const std::vector<double> expected = losses({kCpu, kCpu, kCpu}, options);
    for (const auto& devices :
         {std::array{kCpu, kFirst, kSecond}, std::array{kSecond, kCpu, kFirst}})
      EXPECT_TRUE(near(tensor(losses(devices, options), {21}), expected, 1e-4)) << devices[0];
  }
}

TEST(SeveralDevices, MixedPrecisionScalesTheLossOnEach) {
  const TrainerOptions options{.precision = DType::kF16};
  EXPECT_TRUE(near(tensor(losses({kFirst, kSecond, kCpu}, options), {21}),
                   losses({kCpu, kCpu, kCpu}, options), 1e-2));
}

TEST(SeveralDevices, AStepIsAFewPlansForEach) {
  const Profiler profiler;
  losses({kCpu, kFirst, kSecond}, {});
  const std::vector<Profile> profiles = profiler.profiles();
  // The forward pass, the backward pass, the check of the gradients, the update, and `predict`.
  for (const Device device : {kCpu, kFirst, kSecond}) {
    EXPECT_GE(std::ranges::count(profiles, device, &Profile::device), 3);
    EXPECT_LE(std::ranges::count(profiles, device, &Profile::device), 6) << device;
  }
}

TEST(SeveralDevices, AMoveTracesUnderEveryTransform) {
  const auto f = [](In x) { return sum(square(x.to(kFirst)).to(kSecond) * 3).to(kCpu) + sum(x); };
  const Tensor x = floats({1, 2});
  EXPECT_TRUE(near(compile(f)(x), {18}));
  EXPECT_TRUE(near(compile([&](In t) { return grad(f)(t); })(x), {7, 13}));
  EXPECT_TRUE(near(compile([&](In t) { return vmap(grad(grad(f)))(t); })(x), {6, 6}));
  const auto [same, moved, apart] =
      compile([](In a, In b) { return std::tuple(a, a.to(kSecond), -b); })(x, x.to(kFirst));
  EXPECT_TRUE(near(same, {1, 2}) && near(moved, {1, 2}) && near(apart, {-1, -2}));
  EXPECT_EQ(std::tuple(same.device(), moved.device(), apart.device()),
            std::tuple(kCpu, kSecond, kFirst));

  const Graph graph = trace(f, {{"x", {"count"}}});
  EXPECT_TRUE(near(compile(graph)(floats({1, 2, 3}))[0], {48}));
  save_graph(graph, temp_path("graph.json"));
  EXPECT_TRUE(near(load_graph(temp_path("graph.json"))(x)[0], {18}));
}

TEST(SeveralDevices, ALoopStaysOnOne) {
  const auto round_trips = [](In x) {
    return repeat_n(2, [](In t) { return (2 * t.to(kFirst)).to(kCpu); }, x);
  };
  EXPECT_TRUE(near(round_trips(floats({1})), {4}));
  EXPECT_ERROR(compile(round_trips)(floats({1})), kDevice, "a loop or a branch", "vulkan:0");
}

TEST(SeveralDevices, ABadIndexOnOneChangesNoVariableOnAny) {
  const Variable here(zeros({1}));
  const Variable there(zeros({1}).to(kSecond));
  const Tensor table = floats({1, 10}).to(kSecond);
  const auto step = compile([&](In index) {
    here.assign(here + 1);
    there.assign(there + take(table, index.to(kSecond)));
  });
  step(ints({1}));
  EXPECT_ERROR(step(ints({2})), kIndex, "index 2");
  step(ints({0}));
  EXPECT_TRUE(near(here, {2}));
  EXPECT_TRUE(near(there, {11}));
}

TEST(SeveralDevices, RunningOutOfMemoryOnOneChangesNoVariableOnAny) {
  const Variable small(zeros({1}, DType::kF32, kSecond));
  const Variable large(zeros({35 << 20}, DType::kF32, kFirst));
  const auto step = compile([&] {
    small.assign(small + 1);
    large.assign(large + 1);
  });
  step();
  // While this is kept, a write needs a copy, for which there is no room.
  const Tensor kept = large.value();
  EXPECT_ERROR(step(), kDevice, "out of memory");
  EXPECT_TRUE(near(small, {1}));
}

TEST(SeveralDevices, LayersArePlacedByFreeMemory) {
  // With its three copies each layer counts as 64 MiB, and a quarter of a device is kept free.
  const auto layer = [] { return nn::Linear(2048, 2048, {.bias = false}); };
  const nn::Linear tied = layer();
  const nn::Sequential model{tied, layer(), nn::Relu(), layer(), layer(), tied};
  const Tensor x = ones({1, 2048});
  const Tensor expected = model(x);
  const Tensor taken = zeros({25 << 20}, DType::kF32, kSecond);
  const std::vector<Device> places = {kFirst, kFirst, kFirst, kSecond, kCpu, kFirst};
  const nn::PlaceOptions options{.devices = {{kFirst, kSecond}}};
  EXPECT_EQ(nn::place_layers(model, options), places);
  EXPECT_EQ(nn::place_layers(model, options), places);
  EXPECT_EQ(tied.device(), kFirst);
  EXPECT_TRUE(matches(model(x), expected, 1e-5));

  EXPECT_EQ(nn::place_layers(model, {.devices = std::vector<Device>()}), std::vector(6, kCpu));
  EXPECT_ERROR(nn::place_layers(model, {.devices = {{Device::vulkan(9)}}}), kDevice, "vulkan:9");
  EXPECT_ERROR(nn::place_layers(model, {.reserve = 2}), kInvalidArgument, "reserve");
}

}  // namespace
}  // namespace reel
