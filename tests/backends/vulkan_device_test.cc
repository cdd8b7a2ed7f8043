// Moving between the CPU and Vulkan, and bad indices. The default device stays the CPU.

#include <sys/wait.h>
#include <unistd.h>

#include <thread>

#include "tests/support.h"

namespace reel {
namespace {

constexpr Device kGpu = Device::vulkan();

TEST(Devices, HaveNamesAndAreListedBestFirst) {
  EXPECT_EQ(Device::named("vulkan"), kGpu);
  EXPECT_EQ(Device::named("vulkan:12"), Device::vulkan(12));
  for (const char* name : {"cuda", "vulkan:", "vulkan:-1", "vulkan:1x"})
    EXPECT_ERROR(Device::named(name), kInvalidArgument, name);
  const std::vector<DeviceInfo> devices = vulkan_devices();
  EXPECT_TRUE(std::ranges::is_sorted(devices, {}, &DeviceInfo::type));
  EXPECT_EQ(devices[0].device, kGpu);
  EXPECT_GT(devices[0].memory_bytes, 0);
  EXPECT_ERROR(set_default_device(Device::vulkan(99)), kDevice, "no device vulkan:99");
  EXPECT_ERROR(ones({1}, DType::kF32, Device::vulkan(-1)), kDevice, "no device");
  EXPECT_EQ(default_device(), Device::cpu());
}

TEST(Devices, TensorsMoveWholeWithTheirGradients) {
  // It is larger than the staging memory, and a view.
  const Tensor large = transpose(reshape(arange(6'000'000), {2000, 3000}));
  EXPECT_TRUE(all(flip(large.to(kGpu)).to(Device::cpu()) == flip(large)).item<bool>());
  EXPECT_EQ(testing::PrintToString(ints({1, 2}).to(kGpu)), "[1, 2] i32[2] on vulkan:0");

  const auto f = [](const Tensor& x) { return square(x.to(kGpu)); };
  const Tensor slopes = vmap(grad(f))(floats({1, 2}));
  EXPECT_TRUE(near(slopes, {2, 4}));
  EXPECT_EQ(slopes.device(), Device::cpu());
  EXPECT_NO_THROW(check_gradients(f, floats({1, 2})));
}

TEST(Devices, AreNeverMixedQuietly) {
  const Tensor here = ones({2});
  const Tensor there = here.to(kGpu);
  EXPECT_ERROR(here + there, kDevice, "add", "cpu", "vulkan:0");
  EXPECT_ERROR(Variable(there).assign(here), kDevice, "assign", "cpu", "vulkan:0");
  EXPECT_ERROR(compile([](const Tensor& a, const Tensor& b) { return a + b; })(here, there),
               kDevice, "add");
  EXPECT_ERROR(internal::host_elements(there, DType::kF32, "xtensor_view"), kDevice, "vulkan:0");
  const CustomOp on_host =
      define_op({.name = "on_host",
                 .shape = [](const OpContext& call) { return call.input_type(0); },
                 .cpu = [](const KernelContext&) {}});
  EXPECT_ERROR(on_host(there), kDevice, "user.on_host", "vulkan:0");
}

TEST(Devices, TrainingAgreesWithTheCpuAndMovesInMidRun) {
  const nn::MixtureOfExperts stays(96, 20);
  const nn::MixtureOfExperts moves = stays.clone();
  const auto trainer_of = [](const nn::MixtureOfExperts& model) {
    return Trainer([model](const Tensor& x) { return model(data::scale_features(x)); },
                   data::sample_loss, optim::AdamW(model.parameters()), {.max_gradient_norm = 1});
  };
  const Trainer reference = trainer_of(stays);
  const Trainer trainer = trainer_of(moves);
  for (int step = 0; step < 20; ++step) {
    if (step == 2) moves.to(kGpu);
    if (step == 18) moves.to(Device::cpu());
    const auto samples = data::synthetic_samples(64, step);
    const Tensor loss = trainer.train_step(samples).loss;
    EXPECT_EQ(loss.device(), moves.parameters()[0].device());
    EXPECT_TRUE(matches(loss, reference.train_step(samples).loss, 1e-4)) << step;
  }
}

TEST(Devices, CheckpointsAndGraphsMoveBothWays) {
  const nn::Linear here(3, 2);
  const nn::Linear there(3, 2);
  there.to(kGpu);
  save_tensors(state(there), temp_path("weights"));
  load_state(here, load_tensors(temp_path("weights")));
  load_state(there, state(here));
  const Tensor x = randn({4, 3});
  save_graph(trace(there, {{"x", {"batch", 3}, DType::kF32, kGpu}}), temp_path("graph.json"));
  EXPECT_TRUE(matches(load_graph(temp_path("graph.json"))(x)[0], here(x)));
  const Graph graph = load_graph(temp_path("graph.json"), kGpu);
  EXPECT_TRUE(matches(compile(graph)(x.to(kGpu))[0], here(x), 1e-6));
  EXPECT_ERROR(graph(x), kDevice, "\"x\"", "cpu", "vulkan:0");
}

TEST(Devices, ABadIndexStopsUpdatesUntilAReadRaisesIt) {
  const Variable total(zeros({1}).to(kGpu));
  const Tensor table = floats({1, 10}).to(kGpu);
  const auto step = compile([&](const Tensor& index) {
    total.assign(total + take(table, index));
    return total.value();
  });
  const auto at = [](int index) { return ints({index}).to(kGpu); };
  EXPECT_EQ(step(at(0)).item<float>(), 1);
  step(at(1 << 30));
  const Tensor later = step(at(1));
  EXPECT_ERROR(later.item<float>(), kIndex, "take", "index 1073741824", "extent 2");
  EXPECT_EQ(total.item<float>(), 1);
  EXPECT_EQ(step(at(1)).item<float>(), 11);
}

TEST(Devices, AnEagerAssignmentRaisesABadIndexFirst) {
  const Variable w(floats({1, 2}).to(kGpu));
  EXPECT_ERROR(w.assign(take(w, ints({0, 9}).to(kGpu))), kIndex, "index 9");
  const auto pick = compile([](const Tensor& x, const Tensor& at) { return take(x, at); });
  EXPECT_ERROR(w.assign(pick(w.value(), ints({0, 8}).to(kGpu))), kIndex, "index 8");
  EXPECT_TRUE(near(w, {1, 2}));
}

TEST(Devices, OneOptimizerMayServeTwo) {
  const Variable a(floats({2}));
  const Variable b(floats({3}).to(kGpu));
  optim::SGD({a, b}, {.learning_rate = 1}).step(backward(Tensor(a).to(kGpu) * b));
  EXPECT_TRUE(near(a, {-1}));
  EXPECT_TRUE(near(b, {1}));
}

TEST(Devices, AResultThatBecomesAVariableIsReadAsItIsNow) {
  const Variable w(compile([](const Tensor& x) { return -x; })(ones({}).to(kGpu)));
  compile([&] { w.assign(3 * w); })();
  EXPECT_EQ(w.item<float>(), -3);
}

TEST(Devices, TooMuchIsRefusedAndTheDeviceStaysUsable) {
  EXPECT_ERROR(zeros({std::int64_t{1} << 44}, DType::kF32, kGpu), kDevice, "out of memory",
               "bytes");
  const Tensor one = ones({}, DType::kF32, kGpu);
  EXPECT_ERROR(sum(broadcast_to(one, {std::int64_t{1} << 32})), kDevice, "sum", "4294967296");
  EXPECT_TRUE(near(one + one, {2}));
}

TEST(Devices, AForkedChildIsRefusedTheGpuAndKeepsTheCpu) {
  const Tensor x = ones({2}).to(kGpu);
  const pid_t child = fork();
  if (child == 0) {
    const bool is_refused = throws(ErrorKind::kDevice, {"fork"}, [&] { sum(x); });
    _exit(is_refused && sum(ones({2})).item<float>() == 2 ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST(Devices, ABadIndexStaysWithItsOwnThread) {
  const Tensor table = floats({1, 10}).to(kGpu);
  const auto add_to = [&](const Variable& total) {
    return compile([&table, total](const Tensor& index) {
      total.assign(total + take(table, index));
      return total.value();
    });
  };
  const auto at = [](int index) { return ints({index}).to(kGpu); };
  const Variable mine(zeros({1}).to(kGpu));
  const Variable theirs(zeros({1}).to(kGpu));
  const auto my_step = add_to(mine);
  const auto their_step = add_to(theirs);
  my_step(at(0)).item<float>();

  const Tensor spoilt = my_step(at(7));
  std::thread([&] {
    EXPECT_EQ(their_step(at(1)).item<float>(), 10);
    EXPECT_EQ(my_step(at(1)).item<float>(), 11);
    EXPECT_ERROR(spoilt.item<float>(), kIndex, "index 7");
    EXPECT_ERROR(spoilt + 1, kIndex, "index 7");
    EXPECT_EQ(their_step(at(1)).item<float>(), 20);
  }).join();
  EXPECT_ERROR(mine.item<float>(), kIndex, "index 7");

  Tensor left_behind;
  std::thread([&] { left_behind = take(table, at(9)); }).join();
  EXPECT_EQ(my_step(at(0)).item<float>(), 12);
  EXPECT_ERROR(left_behind.item<float>(), kIndex, "index 9");
}

}  // namespace
}  // namespace reel
