// A run of `reel train` as version 1 of the formats left it, after two epochs.

#include "tests/tools/command.h"

namespace reel {
namespace {

class RunOfVersion1 : public testing::Test {
 protected:
  RunOfVersion1() {
    std::filesystem::copy("tests/golden/version_1", temp_path(""),
                          std::filesystem::copy_options::recursive);
  }

  // What version 1 gave.
  static nlohmann::json expected() { return nlohmann::json::parse(file_text("run_results.json")); }
};

TEST_F(RunOfVersion1, StillPredicts) {
  std::istringstream lines(predict({"run", "--data", "table.csv", "--format", "jsonl"}));
  const nlohmann::json answers = expected()["predictions"];
  ASSERT_EQ(answers.size(), 8);
  for (const nlohmann::json& answer : answers) {
    nlohmann::json given;
    lines >> given;
    EXPECT_EQ(given["prediction"], answer["prediction"]);
    EXPECT_NEAR(given["probabilities"]["big"], answer["probabilities"]["big"], 1e-4);
  }
}

TEST_F(RunOfVersion1, ItsCheckpointStillResumes) {
  const nlohmann::json scores =
      train({"--data", "table.csv", "--target", "kind", "--width", "8", "--batch", "16", "--lr",
             "0.02", "--patience", "9", "--epochs", "4", "--out", "run", "--resume"});
  EXPECT_EQ(scores["resumed_from_step"], 8);
  for (const char* score : {"steps", "train_loss", "test_loss"})
    EXPECT_NEAR(scores[score], expected()["unbroken_run"][score], 1e-4) << score;
}

TEST_F(RunOfVersion1, IsKnownAsReelsAndSoCanBeOverwritten) {
  train(
      {"--data", "table.csv", "--target", "kind", "--epochs", "1", "--out", "run", "--overwrite"});
  EXPECT_EQ(load_tensors(temp_path("run/model.safetensors")).at("0.weight").size(0), 128);
}

}  // namespace
}  // namespace reel
