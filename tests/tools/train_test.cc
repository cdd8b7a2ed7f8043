// `reel train`, run as a user runs it.

#include <nlohmann/json.hpp>

#include "tests/support.h"

namespace reel {
namespace {

class Train : public testing::Test {
 protected:
  // Runs in the test's folder, as `bazel run` does in the caller's.
  static CommandResult train(const std::vector<std::string>& flags) {
    std::vector<std::string> command = {"env", "BUILD_WORKING_DIRECTORY=" + temp_path("").string(),
                                        "tools/reel", "train"};
    command.insert(command.end(), flags.begin(), flags.end());
    return run_command(command);
  }

  static void expect_refusal(const std::vector<std::string>& flags, const std::string& message) {
    const CommandResult result = train(flags);
    EXPECT_TRUE(result.status == 1 || result.status == 2) << result.status;
    EXPECT_EQ(result.out, "");
    const std::size_t line = result.err.find("reel: ");
    ASSERT_NE(result.err.find(message, line), std::string::npos) << result.err;
    EXPECT_EQ(result.err.find('\n', line), result.err.size() - 1) << result.err;
  }

  void SetUp() override {
    write_text("train.jsonl", json_lines(data::synthetic_samples(330)));
    write_text("test.jsonl", json_lines(unseen_));
  }

  const std::vector<data::LocalSample> unseen_ = data::synthetic_samples(100, /*seed=*/1);
};

TEST_F(Train, LearnsWithNoFilesAndReportsInJson) {
  const CommandResult result = train({"--epochs", "1"});
  ASSERT_EQ(result.status, 0) << result.err;
  const auto report = nlohmann::json::parse(result.out);
  EXPECT_EQ(report["steps"], 282);
  EXPECT_LT(report["train_loss"], 1.5);
  EXPECT_GT(report["test_accuracy"], 0.7);
  EXPECT_NE(result.err.find("epoch 1/1: 100%"), std::string::npos);
  EXPECT_EQ(result.err.find('\r'), std::string::npos);
}

TEST_F(Train, SavesAModelAndAStepThatOtherProgramsCanUse) {
  const CommandResult result = train({"--data", "train.jsonl", "--test", "test.jsonl", "--epochs",
                                      "2", "--batch", "032", "--out", "a/b"});
  ASSERT_EQ(result.status, 0) << result.err;
  const auto report = nlohmann::json::parse(result.out);
  EXPECT_EQ(report["steps"], 22);

  const Tensor x = data::to_input_tensor(unseen_);
  const Tensor y = data::to_target_tensor(unseen_);
  const Tensor output = load_graph(temp_path("a/b/model.json"))(x)[0];
  EXPECT_TRUE(near(stack({data::sample_loss(output, y), data::outcome_accuracy(output, y)}),
                   {report["test_loss"], report["test_accuracy"]}, 1e-5));

  const nn::MixtureOfExperts model(96, 20);
  load_state(model, load_tensors(temp_path("a/b/model.safetensors")));
  EXPECT_TRUE(matches(model(data::scale_features(x)), output));

  const Graph graph = load_graph(temp_path("a/b/step.json"));
  const auto step = compile(graph);
  EXPECT_TRUE(near(step(x, y)[0], {report["test_loss"]}, 1e-5));
  for (int i = 0; i < 20; ++i) step(x, y);
  EXPECT_LT(step(x, y)[0].item<float>(), report["test_loss"].get<float>() / 2);
  EXPECT_EQ(state(graph).at("router.weight.step").item<int>(), 44);
}

TEST_F(Train, TheSeedDecidesTheResultAndTheThreadCountDoesNot) {
  const auto report = [](const char* seed, const char* threads) {
    return train({"--data", "train.jsonl", "--epochs", "1", "--seed", seed, "--threads", threads})
        .out;
  };
  EXPECT_EQ(report("3", "1"), report("3", "4"));
  EXPECT_NE(report("3", "1"), report("4", "1"));
}

TEST_F(Train, BadInputGetsOneLineAndLeavesEarlierOutputsWhole) {
  std::filesystem::create_directory(temp_path("out"));
  const auto earlier = write_text("out/model.json", "earlier");
  write_text("bad.jsonl", json_lines({unseen_[0]}) + "{\"features\": [1,\n");
  expect_refusal({"--data", "absent.jsonl", "--out", "out"}, "absent.jsonl: cannot read");
  expect_refusal({"--data", "train.jsonl", "--test", "bad.jsonl", "--out", "out"},
                 "bad.jsonl:2: broken JSON");

  std::vector<data::LocalSample> explosive(4, unseen_[0]);
  for (data::LocalSample& sample : explosive) sample.labels[19] = 1e30F;
  write_text("explosive.jsonl", json_lines(explosive));
  expect_refusal({"--data", "explosive.jsonl", "--out", "out"}, "the loss is not finite at step 1");
  std::filesystem::create_directory(temp_path("out/model.safetensors"));
  expect_refusal({"--data", "train.jsonl", "--epochs", "1", "--out", "out"},
                 "model.safetensors: cannot write");
  EXPECT_EQ(read_text(earlier), "earlier");
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(temp_path("out")), {}), 2);
}

TEST_F(Train, RefusesBadFlagsBeforeTraining) {
  expect_refusal({"--batch", "0"}, "--batch");
  expect_refusal({"--epochs", "many"}, "--epochs");
  expect_refusal({"--seed", "-1"}, "--seed");
  expect_refusal({"--colour"}, "--colour");
  expect_refusal({"--out", "train.jsonl/inside"}, "cannot write there");
}

TEST(Devices, TrainRunsOnOneThatIsListed) {
  // A device stays open to the end, and a leak check cannot see what holds its driver's memory.
  const std::string no_leak_check = "LSAN_OPTIONS=detect_leaks=0";
  const CommandResult listed = run_command({"env", no_leak_check, "tools/reel", "devices"});
  EXPECT_TRUE(listed.out.starts_with("cpu ") &&
              listed.out.find("\nvulkan:0  ") != std::string::npos)
      << listed.out;

  const std::string samples = write_text("samples.jsonl", json_lines(data::synthetic_samples(40)));
  const auto train_on = [&](const std::string& device) {
    return run_command({"env", no_leak_check, "tools/reel", "train", "--data", samples, "--epochs",
                        "2", "--device", device, "--out", temp_path(device)});
  };
  const auto loss_on = [&](const std::string& device) {
    return nlohmann::json::parse(train_on(device).out).at("test_loss").get<double>();
  };
  EXPECT_NEAR(loss_on("vulkan"), loss_on("cpu"), 1e-3);
  EXPECT_NO_THROW(load_graph(temp_path("vulkan") / "step.json"));
  EXPECT_EQ(train_on("vulkan:99").status, 1);
  EXPECT_NE(train_on("gpu").err.find("give cpu, vulkan or vulkan:N"), std::string::npos);
}

TEST(Devices, TheCpuNeedsNoVulkanLoader) {
  const CommandResult listed =
      run_command({"env", "REEL_VULKAN_LOADER=absent.so", "tools/reel", "devices"});
  EXPECT_EQ(listed.status, 0);
  EXPECT_TRUE(listed.out.starts_with("cpu "));
  EXPECT_NE(listed.err.find("no Vulkan loader"), std::string::npos);
}

}  // namespace
}  // namespace reel
