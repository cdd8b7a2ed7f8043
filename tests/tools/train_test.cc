// `reel train`, run as a user runs it.

#include <set>

#include "tests/tools/command.h"

namespace reel {
namespace {

class Train : public testing::Test {
 protected:
  void SetUp() override {
    write_text("train.jsonl", json_lines(data::synthetic_samples(330)));
    write_text("test.jsonl", json_lines(unseen_));
  }

  const std::vector<data::LocalSample> unseen_ = data::synthetic_samples(100, /*seed=*/1);
};

TEST_F(Train, LearnsWithNoFilesAndReportsInJson) {
  const CommandResult result = run_command(reel_command({"train", "--epochs", "1"}));
  ASSERT_EQ(result.status, 0) << result.err;
  const auto report = nlohmann::json::parse(result.out);
  EXPECT_EQ(report["steps"], 282);
  EXPECT_LT(report["train_loss"], 1.5);
  EXPECT_GT(report["test_accuracy"], 0.7);
  EXPECT_NE(result.err.find("epoch 1/1: 100%"), std::string::npos);
  EXPECT_EQ(result.err.find('\r'), std::string::npos);
}

TEST_F(Train, SavesAModelAndAStepThatOtherProgramsCanUse) {
  const auto report = train({"--data", "train.jsonl", "--test", "test.jsonl", "--epochs", "2",
                             "--batch", "032", "--out", "a/b"});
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
    return train({"--data", "train.jsonl", "--epochs", "1", "--seed", seed, "--threads", threads});
  };
  EXPECT_EQ(report("3", "1"), report("3", "4"));
  EXPECT_NE(report("3", "1"), report("4", "1"));
}

TEST_F(Train, TheDefaultRateFallsWhereAnUpdateSeesFewRows) {
  const auto expect_rate = [](const Words& flags, const char* rate) {
    const Words run = flags + Words{"--data", "test.jsonl", "--epochs", "1", "--width", "8"};
    EXPECT_EQ(train(run), train(run + Words{"--lr", rate})) << rate;
  };
  expect_rate({"--batch", "1"}, "0.00025");
  expect_rate({"--batch", "2", "--accumulate", "2", "--optimizer", "sgd"}, "0.005");
  expect_rate({"--batch", "32"}, "0.001");
}

TEST_F(Train, EveryFormatOfSamplesGivesTheSameBits) {
  write_text("samples.csv", sample_csv(unseen_));
  write_database("features.db",
                 sample_table("f", "decision_group_id", unseen_, &data::LocalSample::features));
  write_database("labels.db",
                 sample_table("l", "decision_group_id", unseen_, &data::LocalSample::labels));
  save_npy(data::to_input_tensor(unseen_), temp_path("x.npy"));
  save_npy(data::to_target_tensor(unseen_), temp_path("y.npy"));
  const auto weights = [](const Words& files) {
    train(files + Words{"--epochs", "2", "--width", "8", "--out", "out", "--overwrite"});
    return file_text("out/model.safetensors");
  };
  const std::string expected = weights({"--data", "test.jsonl"});
  EXPECT_TRUE(weights({"--data", "samples.csv"}) == expected);
  EXPECT_TRUE(weights({"--data", "features.db", "--labels", "labels.db"}) == expected);
  EXPECT_TRUE(weights({"--data", "x.npy", "--labels", "y.npy"}) == expected);
}

TEST_F(Train, EachFlagOfTheModelAndItsTrainingChangesTheResult) {
  std::set<std::string> results;
  for (const Words& flags : std::vector<Words>{{},
                                               {"--depth", "1"},
                                               {"--experts", "3"},
                                               {"--top-k", "1"},
                                               {"--load-balancing", "0"},
                                               {"--load-balancing", "0.5"},
                                               {"--model", "mlp"},
                                               {"--model", "mlp", "--dropout", "0"},
                                               {"--optimizer", "rmsprop"},
                                               {"--optimizer", "sgd"},
                                               {"--optimizer", "sgd", "--nesterov"},
                                               {"--optimizer", "sgd", "--momentum", "0"},
                                               {"--weight-decay", "5"},
                                               {"--optimizer", "adam", "--weight-decay", "5"},
                                               {"--lr", "0.01"},
                                               {"--warmup", "3"},
                                               {"--schedule", "cosine"},
                                               {"--schedule", "step"},
                                               {"--clip", "1e-6"},
                                               {"--accumulate", "2"},
                                               {"--holdout", "0.5"}}) {
    const Words small = {"--data", "test.jsonl", "--epochs", "2", "--width", "8"};
    EXPECT_TRUE(results.insert(train(small + flags).dump()).second)
        << testing::PrintToString(flags);
  }
}

TEST_F(Train, MetricsHaveALineForEachEpoch) {
  const auto summary =
      train({"--data", "test.jsonl", "--epochs", "2", "--width", "8", "--schedule", "step",
             "--decay-epochs", "1", "--decay-factor", "0.5", "--out", "out"});
  const std::string text = file_text("out/metrics.jsonl");
  const auto second = nlohmann::json::parse(text.substr(text.find('\n')));
  EXPECT_EQ(second["epoch"], 2);
  EXPECT_EQ(second["learning_rate"], 0.0005);
  for (const char* name : {"steps", "train_loss", "test_loss", "test_accuracy", "train_accuracy"})
    EXPECT_EQ(second.at(name), summary.at(name)) << name;
}

TEST_F(Train, BadInputGetsOneLineAndLeavesEarlierOutputsWhole) {
  train({"--data", "test.jsonl", "--epochs", "1", "--width", "8", "--out", "out"});
  const Files earlier = files_in("out");
  write_text("bad.jsonl", json_lines({unseen_[0]}) + "{\"features\": [1,\n");
  expect_refusal({"train", "--data", "absent.jsonl", "--out", "out", "--overwrite"},
                 "absent.jsonl: cannot read");
  expect_refusal(
      {"train", "--data", "train.jsonl", "--test", "bad.jsonl", "--out", "out", "--overwrite"},
      "bad.jsonl:2: broken JSON");

  std::vector<data::LocalSample> explosive(4, unseen_[0]);
  for (data::LocalSample& sample : explosive) sample.labels[19] = 1e30F;
  write_text("explosive.jsonl", json_lines(explosive));
  expect_refusal({"train", "--data", "explosive.jsonl", "--out", "out", "--overwrite"},
                 "the loss is not finite at step 1");
  EXPECT_TRUE(files_in("out") == earlier);
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(temp_path("out")), {}), 9);

  std::filesystem::create_directories(temp_path("other/model.safetensors"));
  expect_refusal({"train", "--data", "train.jsonl", "--out", "other", "--overwrite"},
                 "model.safetensors: cannot write");
}

TEST_F(Train, PatienceNeverLooksAtTheTestRows) {
  // The model gets worse on test rows whose labels are swapped, as it gets better on true ones.
  const auto write_rows = [](const char* name, int rows, bool is_swapped) {
    std::string text = "x,y\n";
    for (int i = 0; i < rows; ++i) {
      const int x = i * 7919 % 1009;
      text += std::to_string(x) + ((x > 500) != is_swapped ? ".5,high\n" : ".5,low\n");
    }
    write_text(name, text);
  };
  write_rows("rows.csv", 400, false);
  write_rows("true.csv", 100, false);
  write_rows("swapped.csv", 100, true);
  const auto run = [](const char* test) {
    return train({"--data", "rows.csv", "--target", "y", "--test", test, "--patience", "2",
                  "--epochs", "6", "--model", "linear", "--lr", "0.05"});
  };
  const nlohmann::json misled = run("swapped.csv");
  EXPECT_EQ(misled["best_epoch"], 6);
  EXPECT_EQ(misled["validation_loss"], run("true.csv")["validation_loss"]);
  EXPECT_LT(misled["validation_loss"], misled["baseline_loss"]);
}

TEST_F(Train, PrintsAProfileOfTheStepAndSavesATrace) {
  const CommandResult result = run_command(reel_command(
      {"train", "--data", "train.jsonl", "--epochs", "1", "--profile", "--out", "out"}));
  EXPECT_NE(result.err.find("adamw [128,128]"), std::string::npos) << result.err;
  EXPECT_TRUE(file_text("out/trace.json").starts_with("{\"traceEvents\""));
}

TEST_F(Train, RefusesBadFlagsBeforeTraining) {
  expect_refusal({"train", "--batch", "0"}, "--batch");
  expect_refusal({"train", "--epochs", "many"}, "--epochs");
  expect_refusal({"train", "--seed", "-1"}, "--seed");
  expect_refusal({"train", "--colour"}, "--colour");
  expect_refusal({"train", "--lr", "nan"}, "--learning-rate");
  expect_refusal({"train", "--resume"}, "--out");
  expect_refusal({"train", "--model", "mlp", "--experts", "2"},
                 "--experts does not apply to --model mlp");
  expect_refusal({"train", "--momentum", "0.5"}, "--momentum does not apply to --optimizer adamw");
  expect_refusal({"train", "--model", "cnn"}, "images");
  expect_refusal({"train", "--out", "train.jsonl/inside"}, "cannot write there");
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

TEST(Devices, ABenchmarkGivesEachRateOfTheOneThatIsNamed) {
  const CommandResult measured = run_command({"env", "LSAN_OPTIONS=detect_leaks=0", "tools/reel",
                                              "devices", "--benchmark", "--device", "cpu"});
  EXPECT_EQ(measured.status, 0) << measured.err;
  for (const char* part : {"f32 product", "bf16 product", "GB/s", "launch"})
    EXPECT_NE(measured.out.find(part), std::string::npos) << measured.out;
  EXPECT_EQ(measured.out.find("vulkan"), std::string::npos);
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
