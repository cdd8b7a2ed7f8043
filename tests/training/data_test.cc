#include <algorithm>
#include <cmath>
#include <numeric>

#include "tests/training/files.h"

namespace reel::data {
namespace {

LocalSample counting(float first) {
  LocalSample sample{std::vector<float>(96), std::vector<float>(20)};
  std::iota(sample.features.begin(), sample.features.end(), first);
  std::iota(sample.labels.begin(), sample.labels.end(), -first);
  return sample;
}

std::vector<LocalSample> read(const std::string& text) {
  return read_samples(write_text("data.jsonl", text));
}

TEST(LocalSample, IsCopiedUntouchedIntoRows) {
  EXPECT_TRUE(matches(to_input_tensor(counting(0)), reshape(arange(96, DType::kF32), {1, 96})));
  EXPECT_TRUE(matches(to_target_tensor(counting(0)), reshape(arange(20, DType::kF32), {1, 20})));
  EXPECT_TRUE(matches(to_input_tensor(std::vector{counting(0), counting(96)}),
                      reshape(arange(192, DType::kF32), {2, 96})));
}

TEST(LocalSample, AWrongLengthGivesTheExpectedAndTheActual) {
  const LocalSample wrong{std::vector<float>(95), std::vector<float>(21)};
  EXPECT_ERROR(to_input_tensor(wrong), kShape, "96", "95");
  EXPECT_ERROR(to_target_tensor(std::vector{counting(0), wrong}), kShape, "20", "21", "sample 1");
}

TEST(LocalSample, ScalingTouchesOnlyTheMilliUnits) {
  EXPECT_TRUE(near(slice(scale_features(full({1, 96}, 500.0)), 1, 73, 75), {500, 0.5}));
}

TEST(SampleLoss, IsCrossEntropyPlusSquaredError) {
  const Tensor target = broadcast_to(cast(arange(20) == 3, DType::kF32), {5, 20});
  EXPECT_TRUE(near(sample_loss(zeros({5, 20}), target), {std::log(12) + 0.25}, 1e-6));
  EXPECT_ERROR(sample_loss(zeros({5, 20}), zeros({1, 20})), kShape, "[5,20]", "[1,20]");
}

TEST(SampleLoss, IgnoresAnImpossibleOutcomeOfWeightZero) {
  const Tensor columns = reshape(arange(20), {1, 20});
  const Variable output(where(columns == 0, -kInf, 0.0));
  const auto f = [&] {
    const Tensor loss = sample_loss(output, cast(columns == 1, DType::kF32));
    return concat({flatten(loss), flatten(slice(backward(loss)[output], 1, 0, 2))});
  };
  const std::vector<double> expected = {std::log(11) + 0.25, 0, 1.0 / 11 - 1};
  EXPECT_TRUE(near(f(), expected, 1e-6));
  EXPECT_TRUE(near(compile(f)(), expected, 1e-6));
}

TEST(SyntheticSamples, FollowTheLayout) {
  const std::vector<LocalSample> samples = synthetic_samples(200);
  const Tensor features = to_input_tensor(samples);
  std::int64_t start = 0;
  for (const std::int64_t size : {9, 11, 14, 7, 5, 16, 8, 4}) {
    EXPECT_TRUE(matches(sum(slice(features, 1, start, start + size), 1), ones({200})));
    start += size;
  }
  const Tensor labels = to_target_tensor(samples);
  EXPECT_TRUE(matches(sum(slice(labels, 1, 0, 12), 1), ones({200})));
  const Tensor units = concat({scale_features(features), labels}, 1);
  EXPECT_TRUE(near(stack({min(units), max(units)}), {0, 1}));
}

TEST(SampleFile, ReadsTheSameHoweverItWasSaved) {
  const std::vector<LocalSample> samples = synthetic_samples(300);
  const std::string clean = json_lines(samples);
  std::string windows = "\xEF\xBB\xBF\r\n";
  for (const char c : clean) windows += c == '\n' ? " \r\n\t\r\n" : std::string(1, c);
  const std::size_t half = clean.size() / 2;
  for (const std::string& text :
       {clean, windows, clean.substr(0, clean.size() - 1), gzipped(clean), gzipped(windows),
        gzipped(clean.substr(0, half)) + gzipped(clean.substr(half)),
        replaced(clean, "{", R"({"id": "a", )")}) {
    EXPECT_TRUE(read(text) == samples);
  }
}

TEST(SampleFile, NamesTheFileTheLineAndTheCause) {
  const std::string good = json_lines({counting(7)});
  const auto read_third = [&](const std::string& from, const std::string& to) {
    read(good + "\n" + replaced(good, from, to) + good);
  };
  EXPECT_ERROR(read_third("]}", "]"), kFile, "data.jsonl:3: ", "broken JSON");
  EXPECT_ERROR(read_third("[7,", "["), kFile,
               "data.jsonl:3: ", "expected 96 features, but there are 95");
  EXPECT_ERROR(read_third("[-7,", "[1,-7,"), kFile, ":3: ", "expected 20 labels, but there are 21");
  EXPECT_ERROR(read_third("labels", "label"), kFile, ":3: ", "\"labels\" is missing");
  EXPECT_ERROR(read_third(good, "[1]\n"), kFile, ":3: ", "expected JSON Lines");
  EXPECT_ERROR(read("# a comment\n" + good), kFile, ":1: ", "expected JSON Lines");
  for (const std::string bad :
       {"NaN", "Infinity", "-Infinity", "nan", "inf", "1e999", "1e39", "null", "\"7\"", "true"}) {
    EXPECT_ERROR(read_third("[7,", "[" + bad + ","), kFile, ":3: ", "finite number");
  }
}

TEST(SampleFile, RefusesWhatCannotBeRead) {
  EXPECT_ERROR(read_samples(temp_path("absent")), kFile, "absent: ", "No such file");
  EXPECT_ERROR(read_samples(temp_path("")), kFile, "directory");
  EXPECT_ERROR(read(""), kFile, "data.jsonl: ", "empty");
  EXPECT_ERROR(read("\n \r\n"), kFile, "empty");
  EXPECT_ERROR(read(std::string(3 << 20, '[')), kFile, ":1: ", "longer than");

  std::string packed = gzipped(json_lines(synthetic_samples(300)));
  for (std::size_t length = packed.size() - 1; length > 1; length -= 1 + length / 8) {
    EXPECT_ERROR(read(packed.substr(0, length)), kFile, "data.jsonl:", "truncated");
  }
  packed[packed.size() - 6] ^= 1;
  EXPECT_ERROR(read(packed), kFile, "corrupt");
}

TEST(SampleFile, CsvReadsTheSameWithOrWithoutNamesAndAnIndex) {
  const std::vector<LocalSample> samples = synthetic_samples(20);
  std::string names = "f0";
  for (int i = 1; i < 116; ++i) names += ",f" + std::to_string(i);
  std::string indexed = ',' + names + '\n';
  for (int i = 0; i < 20; ++i) indexed += std::to_string(i) + ',' + sample_csv({samples[i]});
  const std::string clean = sample_csv(samples);
  const std::string named = names + '\n' + clean;
  for (const std::string& text : {clean, named, indexed, gzipped(clean)})
    EXPECT_TRUE(read(text) == samples);
  EXPECT_ERROR(read(clean + replaced(sample_csv({counting(7)}), ",9,", ",,")), kFile,
               "data.jsonl:21: column 3: ");
  EXPECT_ERROR(read("a,b\n1,2\n"), kFile, "2 columns", "--target");
}

TEST(SampleFile, TwoDatabasesAreJoinedAndRowsWithNoPartnerAreCounted) {
  const std::vector<LocalSample> samples = synthetic_samples(6);
  const auto features = write_database(
      "features.db", sample_table("f", "decision_group_id", samples, &LocalSample::features) +
                         "DELETE FROM f WHERE decision_group_id = 0");
  const auto labels = write_database(
      "labels.db", sample_table("l", "decision_group_id TEXT", samples, &LocalSample::labels) +
                       "DELETE FROM l WHERE rowid > 4; UPDATE l SET rowid = 100 - rowid");
  const SampleSet set = read_sample_set(features, {.label_file = labels});
  EXPECT_TRUE(set.samples == std::vector(samples.begin() + 1, samples.begin() + 4));
  EXPECT_EQ(set.features_without_labels, 2);
  EXPECT_EQ(set.labels_without_features, 1);
  EXPECT_EQ(set.notices.size(), 1);

  EXPECT_ERROR(read_sample_set(features, {.label_file = labels, .key = "id"}), kFile, "--key");
  write_database("labels.db", "INSERT INTO l SELECT * FROM l LIMIT 1");
  EXPECT_ERROR(read_sample_set(features, {.label_file = labels}), kFile, "has labels already");
}

TEST(SampleFile, TablesKeysAndColumnsAreOptions) {
  const std::vector<LocalSample> samples = synthetic_samples(1);
  const auto path = write_database(
      "both.db", sample_table("\"a b\"", "\"order\"", samples, &LocalSample::features) +
                     R"(ALTER TABLE "a b" ADD note; CREATE TABLE y("order", note, list);)" +
                     "INSERT INTO y VALUES(0, '', '[" + comma_separated(samples[0].labels) + "]')");
  const SampleOptions options{.table = {.table = "a b"},
                              .label_table = "y",
                              .key = "order",
                              .feature_columns = {"v0..v95"},
                              .label_columns = {"list"}};
  EXPECT_TRUE(read_sample_set(path, options).samples == samples);
}

}  // namespace
}  // namespace reel::data
