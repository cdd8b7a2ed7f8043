// Drivers that lack something, or that fail. Each test has a process of its own.

#include <fstream>
#include <random>

#include "reel/backends/vulkan/runtime/gpu.h"
#include "tests/backends/new_process.h"
#include "tests/stand_in_driver.h"
#include "tests/support.h"

namespace reel {
namespace {

constexpr Device kGpu = Device::vulkan();

void require_refusal(const std::vector<std::string>& parts, const std::function<void()>& action) {
  EXPECT_TRUE(throws(ErrorKind::kDevice, parts, action));
}

TEST(Failures, NoLoader) {
  in_new_process([] {
    setenv("REEL_VULKAN_LOADER", "absent.so", 1);
    require_refusal({"no Vulkan loader", "absent.so"}, [] { ones({1}, DType::kF32, kGpu); });
  });
}

TEST(Failures, NoDriver) {
  in_new_process([] {
    setenv("VK_DRIVER_FILES", temp_path("absent.json").c_str(), 1);
    require_refusal({"no Vulkan driver"}, [] { vulkan_devices(); });
  });
}

TEST(Failures, AMissingFeature) {
  in_new_process([] {
    setenv("REEL_VULKAN_WITHOUT", "f64,i64", 1);
    const Tensor x = ones({2}).to(kGpu);
    require_refusal({"exp", "f64", "shaderFloat64"}, [] { exp(scalar(1.0, kGpu)); });
    require_refusal({"cast", "i64", "shaderInt64"},
                    [&] { compile([](const Tensor& t) { return cast(t, DType::kI64); })(x); });
    const nn::MixtureOfExperts model(96, 20);
    model.to(kGpu);
    const optim::AdamW optimizer(model.parameters());
    Trainer(model, data::sample_loss, optimizer)
        .train_step(data::synthetic_samples(2))
        .loss.item<float>();
    pad(x, {{3, 3}}, PadMode::kReflect);
    const nn::BatchNorm1d norm(2);
    norm.to(kGpu);
    const Variable batches = norm.variables().back().variable;
    batches.assign(scalar(std::int64_t{0xFFFF'FFFF}, kGpu));
    compile(norm)(stack({x, x}));
    EXPECT_EQ(batches.item<std::int64_t>(), std::int64_t{1} << 32);
    const auto draws = [](Device device) {
      const Generator generator(3);
      return concat({randint(-5, 2'000'000'000, {99}, generator, DType::kI32, device),
                     randperm(99, generator, device)})
          .to_vector<int>();
    };
    EXPECT_EQ(draws(kGpu), draws(Device::cpu()));
  });
}

TEST(Failures, ExhaustedMemory) {
  in_new_process([] {
    setenv("REEL_VULKAN_MEMORY_MIB", "128", 1);
    std::vector<Tensor> held;
    require_refusal({"vulkan:0", "out of memory"}, [&] {
      for (int i = 0; i < 128; ++i) held.push_back(zeros({1 << 18}, DType::kF32, kGpu));
    });
    held.clear();
    // Only what those gave back can make room for it.
    ones({1 << 23}, DType::kF32, kGpu)[-1].item<float>();
  });
}

TEST(Failures, AProgramMayEndWithWorkUnderWay) {
  in_new_process([] {
    static const auto step = compile([](const Tensor& x) { return tanh(matmul(x, x)); });
    exp(step(ones({256, 256}, DType::kF32, kGpu)));
  });
}

TEST(Failures, ALostDevice) {
  in_new_process([] {
    const Tensor x = ones({2}).to(kGpu);
    const auto twice = compile([](const Tensor& t) { return 2 * t; });
    twice(x).to_vector<float>();
    internal::vulkan::vk.QueueSubmit = [](auto...) { return VK_ERROR_DEVICE_LOST; };
    require_refusal({"device was lost"}, [&] { twice(x); });
    require_refusal({"device was lost"}, [&] { x.to_vector<float>(); });
  });
}

TEST(Validation, StopsAtAMissingBarrier) {
  const auto race = [] {
    const Tensor x = floats({1}).to(kGpu);
    internal::vulkan::vk.CmdPipelineBarrier = [](auto...) {};
    floats({2}).to(kGpu).item<float>();
  };
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_DEATH(race(), "Vulkan validation: .*hazard");
}

TEST(Validation, LetsAnotherLayerLookUpAFunctionOfTheInstance) {
  in_new_process([] {
    using namespace internal::vulkan;
    VkDevice device = Gpu::of(kGpu).device;
    vk.GetDeviceProcAddr(device, "vkGetPhysicalDeviceVideoEncodeQualityLevelPropertiesKHR");
    EXPECT_EQ(floats({2}).to(kGpu).item<float>(), 2);
  });
}

TEST(Failures, CooperativeMatricesThatDoNotCompileGiveWayToThePlainKernel) {
  in_new_process([] {
    stand_in::refuse_matrices();
    const Tensor x = ones({40, 40}, DType::kF16, kGpu);
    const Tensor expected = full({40, 40}, 40, DType::kF16);
    EXPECT_TRUE(matches(matmul(x, x), expected));
    EXPECT_TRUE(matches(compile([](const Tensor& t) { return matmul(t, t); })(x), expected));
  });
}

TEST(Failures, AShaderThatDoesNotCompileIsAnErrorEachTime) {
  in_new_process([] {
    const Tensor x = floats({1, 1}).to(kGpu);
    const auto real = std::exchange(internal::vulkan::vk.CreateComputePipelines,
                                    [](auto...) { return VK_ERROR_UNKNOWN; });
    for (int i = 0; i < 2; ++i) require_refusal({"compile a shader"}, [&] { softmax(x); });
    internal::vulkan::vk.CreateComputePipelines = real;
    EXPECT_TRUE(near(softmax(x), {0.5, 0.5}));
  });
}

TEST(Drivers, OneDeviceUnderTwoIsListedOnce) {
  in_new_process([] {
    stand_in::list_twice(/*is_one_device=*/true);
    EXPECT_EQ(vulkan_devices().size(), 1);
  });
}

TEST(Drivers, AQueueForComputeAloneIsPreferred) {
  in_new_process([] {
    stand_in::add_compute_queue();
    EXPECT_EQ(internal::vulkan::adapters()[0].queue_family, 2);
  });
}

// The host's own division and root are correctly rounded.
template <typename Real>
void expect_exact_arithmetic() {
  constexpr int kCount = 50'000;
  const int widest = std::numeric_limits<Real>::max_exponent - 1;
  std::mt19937_64 random(0);
  const auto any = [&](int twos) {
    return std::ldexp(std::uniform_real_distribution<Real>(1, 2)(random), twos) *
           (random() % 2 == 0 ? 1 : -1);
  };
  std::vector<Real> tops;
  std::vector<Real> bottoms;
  for (int i = 1; i <= kCount; ++i) {
    // The largest divisors have no reciprocal that is a normal number.
    const int twos = i % 2 == 0 ? widest - i % 9 : static_cast<int>(random() % 200) - 100;
    const Real below_one = 1 - static_cast<Real>(i % 50) * std::numeric_limits<Real>::epsilon() / 2;
    tops.insert(tops.end(), {Real(i), Real(7 * i), Real(i % 4000) * Real(i % 4000),
                             any(twos - i % 20), 1, below_one});
    bottoms.insert(bottoms.end(), {Real(i), Real(i), 3, any(twos), below_one, 1});
  }
  const Real infinity = std::numeric_limits<Real>::infinity();
  const Real most = std::numeric_limits<Real>::max();
  tops.insert(tops.end(), {infinity, 0, most, -1, 1});
  bottoms.insert(bottoms.end(), {most, most, 0.25, 0, -infinity});

  const auto on_gpu = [](const std::vector<Real>& all) {
    return tensor(all, {std::ssize(all)}, kGpu);
  };
  const auto quotients = (on_gpu(tops) / on_gpu(bottoms)).template to_vector<Real>();
  const auto roots = sqrt(abs(on_gpu(tops))).template to_vector<Real>();
  for (std::size_t i = 0; i < tops.size(); ++i) {
    ASSERT_EQ(quotients[i], tops[i] / bottoms[i]) << tops[i] << " / " << bottoms[i];
    ASSERT_EQ(roots[i], std::sqrt(std::abs(tops[i]))) << tops[i];
  }
}

TEST(Drivers, DivisionAndRootsAreCorrectlyRoundedWhereTheirOwnAreNot) {
  for (const double error : {0.0, 0x1p-22, -0x1p-22}) {
    in_new_process([=] {
      stand_in::loosen_division(error);
      expect_exact_arithmetic<float>();
      if (internal::vulkan::adapters()[0].features.f64) expect_exact_arithmetic<double>();
      EXPECT_EQ(cast(mean(full({41}, 7, DType::kF32, kGpu)), DType::kI32).item<int>(), 7);
    });
  }
}

// The bits of the weights after two steps, each of which keeps 16 activations of 20 MiB.
std::string train_a_large_step() {
  manual_seed(0);
  set_default_device(kGpu);
  const Variable w(randn({16}));
  const auto model = [&](Tensor x) {
    for (int layer = 0; layer < 16; ++layer) x = flip(x * x * 0.1 + Tensor(w)[layer]);
    return x;
  };
  const Trainer trainer(model, mse_loss, optim::SGD({w}, {.learning_rate = 0.1}));
  const Tensor x = rand({5 << 20});
  const Profiler profiler;
  for (int step = 0; step < 2; ++step) trainer.train_step(x, x);
  EXPECT_GT(profiler.profiles()[0].arena_bytes, 300 << 20);
  const std::vector<float> weights = w.value().to_vector<float>();
  return {reinterpret_cast<const char*>(weights.data()), weights.size() * sizeof(float)};
}

TEST(Drivers, AStepLargerThanAnAllocationTrainsWithTheSameBits) {
  // A new process runs this body too, and would be given another temp_path.
  const std::filesystem::path bits = std::filesystem::path(testing::TempDir()) / "large_step";
  in_new_process([&] { std::ofstream(bits) << train_a_large_step(); });
  in_new_process([&] {
    stand_in::limit_allocations(64 << 20);
    EXPECT_EQ(train_a_large_step(), read_text(bits));
    require_refusal({"67108868 bytes", "allows 67108864"}, [] { zeros({(16 << 20) + 1}); });
  });
}

}  // namespace
}  // namespace reel
