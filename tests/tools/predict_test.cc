// From a table or arrays, through `reel train`, to `reel predict`.

#include <absl/strings/match.h>
#include <absl/strings/str_split.h>

#include "tests/tools/command.h"

namespace reel {
namespace {

using nlohmann::json;

Words lines(const std::string& text) { return absl::StrSplit(text, '\n', absl::SkipEmpty()); }

class Tables : public testing::Test {
 protected:
  void SetUp() override {
    write_shop("shop.csv", 300);
    write_text("new.csv", "colour,size,note\nred,95,\"=1+1, \"\"x\"\"\"\ngreen,2,-7\n");
  }

  const Words kinds_ = {"--data",   "shop.csv", "--target", "kind",
                        "--ignore", "price",    "--out",    "run"};
};

TEST_F(Tables, TheDefaultsLearnAFewHundredRowsAndPredictByName) {
  const CommandResult result = run_command(reel_command(Words{"train"} + kinds_));
  EXPECT_GT(json::parse(result.out)["test_accuracy"], 0.9);
  EXPECT_TRUE(absl::StrContains(result.err, "dropped column \"id\" as like an identifier"));

  const Words rows = lines(predict({"run", "--data", "new.csv", "--format", "jsonl"}));
  ASSERT_EQ(rows.size(), 2);
  const json first = json::parse(rows[0]);
  EXPECT_EQ(first["prediction"], "=big");
  EXPECT_GT(first["probabilities"]["=big"], 0.9);
  EXPECT_NEAR(first["probabilities"]["=big"].get<double>() +
                  first["probabilities"]["<small>"].get<double>(),
              1, 1e-6);
  EXPECT_EQ(json::parse(rows[1])["prediction"], "<small>");  // Of a colour that it never saw.

  predict({"run", "--data", "new.csv", "--out", "answers.JSONL"});
  EXPECT_EQ(lines(file_text("answers.JSONL")), rows);
}

TEST_F(Tables, TextStaysTextInCsvAndInTheReport) {
  train(kinds_ + Words{"--model", "moe", "--width", "16", "--epochs", "40", "--lr", "0.01"});
  const Words rows = lines(predict({"run", "--data", "new.csv", "--copy", "note"}));
  ASSERT_EQ(rows.size(), 3);
  EXPECT_EQ(rows[0], "note,prediction,probability_<small>,probability_=big");
  EXPECT_TRUE(rows[1].starts_with("\"'=1+1, \"\"x\"\"\",'=big,")) << rows[1];
  EXPECT_TRUE(rows[2].starts_with("-7,<small>,")) << rows[2];

  const std::string page = file_text("run/report.html");
  for (const char* part : {"&lt;small&gt;", "&lt;i&gt;blue", "<polyline", "Confusion matrix",
                           "Expert usage", "--learning-rate"})
    EXPECT_TRUE(absl::StrContains(page, part)) << part;
  for (const char* part : {"<small>", "<i>", "<script", "://", "nan"})
    EXPECT_FALSE(absl::StrContains(page, part)) << part;
}

TEST_F(Tables, TheReportedAccuracyIsThatOfThePredictions) {
  write_shop("test.csv", 200, /*seed=*/1);
  const json summary = train(kinds_ + Words{"--test", "test.csv", "--epochs", "2"});
  int right = 0;
  int big = 0;
  for (const std::string& line :
       lines(predict({"run", "--data", "test.csv", "--copy", "kind", "--format", "jsonl"}))) {
    const json row = json::parse(line);
    if (row["prediction"] != row["columns"]["kind"]) continue;
    ++right;
    if (row["prediction"] == "=big") ++big;
  }
  EXPECT_NEAR(summary["test_accuracy"].get<double>(), right / 200.0, 1e-6);
  // The last cell of the confusion matrix.
  EXPECT_TRUE(absl::StrContains(file_text("run/report.html"),
                                '>' + std::to_string(big) + "</td>\n</tr>\n</table>"));
}

TEST_F(Tables, NumbersArePredictedInTheirOwnUnits) {
  const json summary =
      train({"--data", "shop.csv", "--target", "5", "--ignore", "kind", "--out", "run"});
  EXPECT_LT(summary["test_rmse"], 60);  // The prices deviate by about 320.
  EXPECT_FALSE(summary.contains("test_accuracy"));
  const Words rows = lines(predict({"run", "--data", "new.csv"}));
  EXPECT_EQ(rows.at(0), "prediction");
  EXPECT_NEAR(std::stod(rows.at(1)), 6250, 120);
}

TEST_F(Tables, BadInputIsNamedAndNothingIsLost) {
  write_text("odd.csv", "size,colour,kind\n1,red,=big\n2,red,huge\n");
  expect_refusal(Words{"train", "--test", "odd.csv"} + kinds_,
                 "odd.csv:3: column \"kind\": training never saw the label \"huge\"");
  expect_refusal(Words{"train", "--test", "new.csv"} + kinds_, "it lacks the target");
  expect_refusal({"train", "--data", "shop.csv"}, "--target");
  expect_refusal({"predict", "run", "--data", "new.csv"}, "there is no model.json");

  train(kinds_ + Words{"--epochs", "1"});
  write_text("bad.csv", "size,colour\n1,red\nlarge,red\n");
  write_text("kept.csv", "earlier");
  expect_refusal({"predict", "run", "--data", "bad.csv", "--out", "kept.csv"},
                 "bad.csv:3: column \"size\"");
  EXPECT_EQ(file_text("kept.csv"), "earlier");
  expect_refusal({"predict", "run", "--data", "new.csv", "--out", "./new.csv"}, "would replace it");
  std::filesystem::create_hard_link(temp_path("new.csv"), temp_path("twin.csv"));
  expect_refusal({"predict", "run", "--data", "new.csv", "--out", "twin.csv"}, "would replace it");
  write_database("new.db", "CREATE TABLE t(size, colour); INSERT INTO t VALUES (1, 'red')");
  write_text("new.db-wal", "");
  expect_refusal({"predict", "run", "--data", "new.db", "--out", "new.db-wal"}, "would replace it");
  permissions(temp_path("kept.csv"), std::filesystem::perms::owner_read);
  expect_refusal({"predict", "run", "--data", "new.csv", "--out", "kept.csv"}, "read-only");
  expect_refusal({"predict", "run", "--data", "new.csv", "--out", "run/model.json"},
                 "would replace it");
}

TEST(Arrays, ImagesGetAConvolutionalNetwork) {
  // The bright half of an image gives its class.
  const Tensor classes = arange(80) % 2;
  const Tensor is_bright = reshape(arange(6) < 3, {6, 1}) == reshape(classes == 1, {80, 1, 1});
  const Tensor images =
      cast(150 * cast(is_bright, DType::kF32) + 100 * rand({80, 6, 5}), DType::kU8);
  write_text("images.gz", gzipped(idx_bytes(images)));
  write_text("labels", idx_bytes(3 + 4 * classes));
  const json summary = train({"--data", "images.gz", "--labels", "labels", "--epochs", "8",
                              "--batch", "16", "--depth", "1", "--width", "16", "--out", "run"});
  EXPECT_EQ(summary["test_accuracy"], 1);
  EXPECT_EQ(load_tensors(temp_path("run/model.safetensors")).at("0.weight").shape(),
            Shape({32, 1, 3, 3}));

  save_npy(slice(images, 0, 0, 2), temp_path("two.npy"));
  const Words rows = lines(predict({"run", "--data", "two.npy"}));
  EXPECT_EQ(rows.at(0), "prediction,probability_3,probability_7");
  EXPECT_TRUE(rows.at(1).starts_with("3,") && rows.at(2).starts_with("7,"));
  expect_refusal({"predict", "run", "--data", "labels"}, "each of shape [6,5]");
  expect_refusal({"train", "--data", "images.gz"}, "--labels");
  expect_refusal({"train", "--data", "two.npy", "--labels", "labels"}, "a label for each example");
}

TEST(Arrays, APairOfNpyFilesMayHoldNumbersToPredict) {
  const Tensor x = randn({200, 3}, DType::kF64);
  save_npy(x, temp_path("x.npy"));
  save_npy(100 + sum(x, 1), temp_path("y.npy"));
  const json summary = train({"--data", "x.npy", "--labels", "y.npy", "--test", "x.npy",
                              "--test-labels", "y.npy", "--model", "linear", "--optimizer", "sgd"});
  EXPECT_LT(summary["test_rmse"], 0.01);
}

TEST(Samples, NeedNoLabelsToBePredicted) {
  const std::vector<data::LocalSample> samples = data::synthetic_samples(20);
  write_text("samples.jsonl", json_lines(samples));
  train({"--data", "samples.jsonl", "--epochs", "1", "--width", "8", "--out", "run"});
  write_text("one.jsonl", "{\"features\": [" + comma_separated(samples[0].features) + "]}");
  const json row = json::parse(predict({"run", "--data", "one.jsonl", "--format", "jsonl"}));

  const nn::MixtureOfExperts model(96, 20, {.width = 8});
  load_state(model, load_tensors(temp_path("run/model.safetensors")));
  const Tensor output = model(data::scale_features(to_input_tensor(samples[0])))[0];
  EXPECT_TRUE(near(softmax(slice(output, 0, 0, 12))[11], {row["probabilities"]["11"]}, 1e-6));
  EXPECT_TRUE(near(sigmoid(slice(output, 0, 12, 20)), row["auxiliary"], 1e-6));
}

}  // namespace
}  // namespace reel
