// Moving between the CPU and Vulkan, and what goes wrong. The default device stays the CPU.

#include <sys/wait.h>
#include <unistd.h>

#include "reel/backends/vulkan/runtime/api.h"
#include "tests/support.h"

namespace reel {
namespace {

namespace fs = std::filesystem;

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
  EXPECT_ERROR(compile([](const Tensor& x) { return x.to(kGpu); })(here), kTrace,
               "before the call");
  EXPECT_ERROR(
      compile([](const Tensor& a, const Tensor& b) { return std::pair(-a, -b); })(here, there),
      kDevice, "one device");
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

// Runs `check` in a new process, which has yet to touch Vulkan. The CPU must still work after it.
void in_new_process(const std::function<void()>& check) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto run = [&] {
    check();
    std::exit(near(ones({1}) + 1, {2}) ? 0 : 1);
  };
  EXPECT_EXIT(run(), testing::ExitedWithCode(0), "");
}

void require_refusal(const std::vector<std::string>& parts, const std::function<void()>& action) {
  const testing::AssertionResult result = throws(ErrorKind::kDevice, parts, action);
  if (!result) throw std::runtime_error(result.message());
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

// The next test runs this one in other processes.
TEST(ShaderCache, Client) { EXPECT_TRUE(near(sum(exp(zeros({3}, DType::kF32, kGpu))), {3})); }

TEST(ShaderCache, SurvivesTwoProcessesDamageAndAReadOnlyFolder) {
  const fs::path folder = temp_path("shaders");
  const auto run_two = [](const fs::path& cache) {
    const CommandResult result = run_command(
        {"env", "REEL_SHADER_CACHE=" + cache.string(), "sh", "-c",
         R"(unset TEST_PREMATURE_EXIT_FILE XML_OUTPUT_FILE; "$0" "$1" & "$0" "$1" && wait $!)",
         fs::canonical("/proc/self/exe"), "--gtest_filter=ShaderCache.Client"});
    EXPECT_EQ(result.status, 0) << result.out << result.err;
  };
  const auto times = [&] {
    std::map<std::string, fs::file_time_type> all;
    for (const auto& file : fs::directory_iterator(folder))
      all[file.path().filename()] = file.last_write_time();
    return all;
  };
  run_two(folder);
  const auto first = times();
  ASSERT_GE(first.size(), 3);
  run_two(folder);
  EXPECT_TRUE(times() == first);

  std::size_t cut = 0;
  for (const auto& [name, time] : first) {
    std::string bytes = read_text(folder / name);
    bytes[bytes.size() / 2] ^= 1;
    write_text("shaders/" + name, bytes.substr(0, std::array{0UL, 100UL, bytes.size()}[cut++ % 3]));
  }
  const auto damaged = times();
  run_two(folder);
  for (const auto& [name, time] : times()) EXPECT_TRUE(time > damaged.at(name)) << name;
  run_two(write_text("not_a_folder", "") / "shaders");
}

TEST(ShaderCache, AnEmptyCacheHomeStandsForNone) {
  const CommandResult result = run_command(
      {"env", "-C", temp_path(""), "-u", "REEL_SHADER_CACHE", "-u", "TEST_PREMATURE_EXIT_FILE",
       "-u", "XML_OUTPUT_FILE", "XDG_CACHE_HOME=", "HOME=" + temp_path("home").string(),
       fs::canonical("/proc/self/exe"), "--gtest_filter=ShaderCache.Client"});
  EXPECT_EQ(result.status, 0) << result.out << result.err;
  EXPECT_TRUE(fs::exists(temp_path("home/.cache/reel/shaders")));
}

}  // namespace
}  // namespace reel
