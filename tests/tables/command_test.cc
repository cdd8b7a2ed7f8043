// Tables through `reel train` and `reel predict`.

#include "tests/tools/command.h"

#include <cmath>

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>

namespace reel {
namespace {

using absl::StrCat;
using absl::StrContains;
using nlohmann::json;

Words lines(const std::string& text) { return absl::StrSplit(text, '\n', absl::SkipEmpty()); }

void write_rows(const std::string& name, std::string text, int rows,
                const std::function<std::string(int i)>& row) {
  for (int i = 0; i < rows; ++i) absl::StrAppend(&text, "\n", row(i));
  write_text(name, text + '\n');
}

Words brief_run(const std::string& data) {
  return {"--data", data, "--target", "y", "--width", "8", "--epochs", "1"};
}

std::string progress_of(const Words& flags) {
  return run_command(reel_command(Words{"train"} + flags)).err;
}

TEST(Training, SaysWhatEachColumnBecame) {
  write_rows("rows.csv", ",on,mass,zip,y", 50, [](int i) {
    return StrCat(3 * i, ",", 1 + i % 28, "/2/2020,", i % 23, " kg,0", i % 2, ",", i % 3);
  });
  const std::string text = progress_of(brief_run("rows.csv"));
  for (const char* line :
       {"  1       dropped, as like an identifier\n", "  on      date, day first, mean 2020-02-",
        "  mass    number in kg, mean ", "  zip     2 categories: \"0",
        "  y       the target: 3 classes: \"0\", \"1\", \"2\"\n"})
    EXPECT_TRUE(StrContains(text, line)) << line << text;

  std::string names = "y";
  for (int i = 0; i < 100; ++i) absl::StrAppend(&names, ",p", i);
  write_rows("wide.csv", names, 10, [](int i) {
    return StrCat(i % 2, ",", comma_separated(std::vector(100, 0.5F * static_cast<float>(i))));
  });
  EXPECT_TRUE(StrContains(progress_of(brief_run("wide.csv")), "p0 to p99  100 columns: numbers\n"));
}

TEST(Training, GivesTheTrivialBaseline) {
  write_rows("train.csv", "x,y", 8, [](int i) { return StrCat(i, ",", i < 6 ? 0 : 4); });
  write_text("test.csv", "x,y\n1,0\n2,4\n3,4\n4,4\n");
  const Words flags = brief_run("train.csv") + Words{"--test", "test.csv"};
  const json classes = train(flags + Words{"--out", "run"});
  EXPECT_EQ(classes["baseline_accuracy"], 0.25);
  EXPECT_NEAR(classes["baseline_loss"], -0.25 * std::log(0.75) - 0.75 * std::log(0.25), 1e-5);
  EXPECT_TRUE(StrContains(file_text("run/report.html"), "25.0%</b>\nbaseline"));
  // The training mean is 1, which misses by 1, 3, 3 and 3.
  EXPECT_NEAR(train(flags + Words{"--task", "regression"})["baseline_rmse"], std::sqrt(7), 1e-5);
}

TEST(Training, CopiesStayTogetherInEachPartAndInArrays) {
  // 49 rows, seven times over, so that each part is a multiple of seven. A fifth of 343 is not.
  write_rows("rows.csv", "x,y", 343, [](int i) { return StrCat(i % 49 + 0.5, ",", i % 49 % 2); });
  const Words patient = brief_run("rows.csv") + Words{"--patience", "2"};
  EXPECT_TRUE(StrContains(progress_of(patient + Words{"--out", "run"}),
                          "on 217 samples, validating on 56, testing on 70"));
  EXPECT_TRUE(StrContains(file_text("run/report.html"), "validation loss"));
  EXPECT_TRUE(StrContains(progress_of(patient + Words{"--test", "rows.csv"}),
                          "on 273 samples, validating on 70, testing on 343"));

  const Tensor originals = arange(343) % 49;
  save_npy(take(rand({49, 3}), originals, 0), temp_path("x.npy"));
  save_npy(originals % 2, temp_path("y.npy"));
  EXPECT_TRUE(StrContains(progress_of({"--data", "x.npy", "--labels", "y.npy", "--epochs", "1"}),
                          "on 273 samples, testing on 70"));
}

TEST(Training, ReadingFlagsReachTrainAndPredict) {
  write_rows("rows.csv", "on,y", 40, [](int i) {
    return StrCat("1/", 1 + i % 12, "/2020,", Words{"NA", "\"Z\xFCrich"}[i % 2]);
  });
  const Words reading = {"--encoding", "cp1252", "--no-quotes"};
  expect_refusal(Words{"train"} + brief_run("rows.csv"), "--encoding");
  expect_refusal(Words{"train"} + brief_run("rows.csv") + reading + Words{"--no-default-missing"},
                 "--dates");
  train(brief_run("rows.csv") + reading +
        Words{"--dates", "dmy", "--no-default-missing", "--out", "run"});
  const Words rows = lines(predict(Words{"run", "--data", "rows.csv"} + reading));
  EXPECT_EQ(rows.size(), 41);
  EXPECT_EQ(rows[0], "prediction,\"probability_\"\"Zürich\",probability_NA");
}

TEST(Predicting, WritesALineForEachRecordAndADateAsADate) {
  write_rows("rows.csv", "x,y", 28, [](int i) { return StrCat(i + 0.5, ",2020-02-", 1 + i); });
  train(brief_run("rows.csv") + Words{"--out", "run"});
  write_text("later.csv", "grade,x\nGood,1\n,\nGood,2\nGood,4\nTotal,7\n");
  const Words rows = lines(predict({"run", "--data", "later.csv", "--format", "jsonl"}));
  ASSERT_EQ(rows.size(), 5);
  EXPECT_TRUE(json::parse(rows[1])["prediction"].get<std::string>().starts_with("2020-02-"));
}

// The release trained release_1/run for two epochs on a table that it read differently: it split
// copies, dropped the dates, and took the zip codes for numbers and the masses for categories.
class RunOfRelease1 : public testing::Test {
 protected:
  RunOfRelease1() {
    std::filesystem::copy("tests/tables/release_1", temp_path(""),
                          std::filesystem::copy_options::recursive);
  }

  static Words resume_to(const std::string& epochs) {
    return {"--data", "table.csv", "--target", "y",     "--model", "linear",  "--batch",
            "16",     "--epochs",  epochs,     "--out", "run",     "--resume"};
  }

  static json expected() { return json::parse(file_text("results.json")); }
};

TEST_F(RunOfRelease1, PredictsTheSame) {
  const Words rows = lines(predict({"run", "--data", "table.csv"}));
  const std::vector<double> answers = expected()["first_predictions"];
  ASSERT_EQ(answers.size(), 5);
  for (std::size_t i = 0; i < answers.size(); ++i)
    EXPECT_NEAR(std::stod(rows.at(i + 1)), answers[i], 1e-4);
}

TEST_F(RunOfRelease1, ResumesTwiceWithItsOwnSplitAndColumns) {
  EXPECT_EQ(train(resume_to("3"))["resumed_from_step"], 6);
  EXPECT_NEAR(train(resume_to("4"))["test_loss"], expected()["unbroken_run"]["test_loss"], 1e-4);
}

TEST_F(RunOfRelease1, ResumesFromItsCheckpointAlone) {
  std::filesystem::remove(temp_path("run/encoding.json"));
  EXPECT_NEAR(train(resume_to("4"))["test_loss"], expected()["unbroken_run"]["test_loss"], 1e-4);
}

TEST_F(RunOfRelease1, IsRefusedOnOtherRows) {
  const std::string checkpoint = file_text("run/checkpoint.safetensors");
  write_text("table.csv", file_text("table.csv") + "2020-01-01,00501,5 kg,1.5,3.25\n");
  expect_refusal(Words{"train"} + resume_to("4"), "the training data");
  EXPECT_EQ(file_text("run/checkpoint.safetensors"), checkpoint);
}

}  // namespace
}  // namespace reel
