#include <algorithm>
#include <cmath>
#include <numeric>

#include <zlib.h>

#include "tests/support.h"

namespace reel::data {
namespace {

LocalSample counting(float first) {
  LocalSample sample{std::vector<float>(96), std::vector<float>(20)};
  std::iota(sample.features.begin(), sample.features.end(), first);
  std::iota(sample.labels.begin(), sample.labels.end(), -first);
  return sample;
}

std::string gzipped(const std::string& text) {
  gzFile file = gzopen(temp_path("packed.gz").c_str(), "wb");
  gzwrite(file, text.data(), text.size());
  gzclose(file);
  return read_text(temp_path("packed.gz"));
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

TEST(Batches, KeepTheOrderAndTheRemainder) {
  const std::vector<Batch> batches =
      make_batches(std::vector{counting(1), counting(2), counting(3)}, 2);
  ASSERT_EQ(batches.size(), 2);
  EXPECT_TRUE(near(min(batches[0].input, 1), {1, 2}));
  EXPECT_TRUE(near(min(batches[1].target, 1), {-3}));
  EXPECT_ERROR(make_batches({}, 0), kInvalidArgument, "size is 0");
}

TEST(Batches, ShufflingIsASeededPermutation) {
  const std::vector<LocalSample> original = synthetic_samples(50);
  const auto shuffled = [&](std::uint64_t seed) {
    std::vector<LocalSample> samples = original;
    shuffle(samples, Generator(seed));
    return samples;
  };
  EXPECT_TRUE(shuffled(1) == shuffled(1));
  EXPECT_FALSE(shuffled(1) == shuffled(2));
  EXPECT_TRUE(std::ranges::is_permutation(shuffled(1), original));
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
  for (std::size_t length = packed.size() - 1; length > 0; length -= 1 + length / 8) {
    EXPECT_ERROR(read(packed.substr(0, length)), kFile, "data.jsonl:", "truncated");
  }
  packed[packed.size() - 6] ^= 1;
  EXPECT_ERROR(read(packed), kFile, "corrupt");
}

}  // namespace
}  // namespace reel::data
