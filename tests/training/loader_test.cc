#include <algorithm>
#include <numeric>

#include "tests/support.h"

namespace reel::data {
namespace {

// Example i is (i, noise), unless it is the broken one.
struct Counting : Dataset {
  explicit Counting(std::int64_t examples, std::int64_t fault = -1)
      : count(examples), broken(fault) {}

  std::int64_t size() const override { return count; }
  Example get(std::int64_t index) const override {
    if (index == broken) throw Error(ErrorKind::kFile, "a broken example");
    return {scalar(index), rand({2})};
  }

  std::int64_t count;
  std::int64_t broken;
};

std::vector<double> epoch(const Loader& loader) {
  std::vector<Tensor> inputs;
  for (const auto& [input, target] : loader) inputs.push_back(input);
  return values(concat(inputs));
}

TEST(Loader, KeepsTheOrderAndTheRemainderUnlessAsked) {
  const Loader loader(Counting(5), {.batch = 2});
  EXPECT_EQ(loader.size(), 3);
  EXPECT_EQ(loader.next().target.shape(), Shape({2, 2}));
  EXPECT_EQ(epoch(loader), std::vector<double>({2, 3, 4}));
  EXPECT_EQ(epoch(loader), std::vector<double>({0, 1, 2, 3, 4}));
  EXPECT_EQ(epoch(Loader(Counting(5), {.batch = 2, .drop_last = true})),
            std::vector<double>({0, 1, 2, 3}));
}

TEST(Loader, ShufflesEachEpochByItsSeed) {
  const auto shuffled = [](std::uint64_t seed) {
    return Loader(Counting(50), {.batch = 8, .shuffle = true, .seed = seed});
  };
  const Loader loader = shuffled(1);
  const std::vector<double> first = epoch(loader);
  EXPECT_TRUE(std::ranges::is_permutation(first, values(arange(50))));
  EXPECT_NE(first, epoch(loader));
  EXPECT_EQ(first, epoch(shuffled(1)));
  EXPECT_NE(first, epoch(shuffled(2)));
}

TEST(Loader, ResumesMidEpochWithTheSameDrawsWhetherOrNotItPrefetches) {
  const Loader unbroken(Counting(20), {.batch = 3, .shuffle = true, .prefetch = 0});
  const std::uint64_t draws = default_generator().position();
  for (int i = 0; i < 9; ++i) unbroken.next();
  EXPECT_EQ(unbroken.position(), LoaderPosition({1, 2}));
  EXPECT_EQ(default_generator().position(), draws);

  const Loader resumed(Counting(20), {.batch = 3, .shuffle = true, .prefetch = 4});
  resumed.next();
  resumed.seek(unbroken.position());
  for (int i = 0; i < 12; ++i) {
    const Batch expected = unbroken.next();
    const Batch actual = resumed.next();
    EXPECT_TRUE(matches(actual.input, expected.input));
    EXPECT_TRUE(matches(actual.target, expected.target));
  }
}

TEST(Loader, PassesOnWhatTheDatasetThrowsAtItsOwnBatch) {
  const Loader loader(Counting(6, /*fault=*/2), {.batch = 2});
  EXPECT_TRUE(near(loader.next().input, {0, 1}));
  EXPECT_ERROR(loader.next(), kFile, "a broken example");
  EXPECT_ERROR(loader.next(), kFile, "a broken example");
  loader.seek({0, 2});
  EXPECT_TRUE(near(loader.next().input, {4, 5}));
}

TEST(Loader, RefusesWhatMakesNoBatch) {
  EXPECT_ERROR(Loader(Counting(0)), kInvalidArgument, "0 examples");
  EXPECT_ERROR(Loader(Counting(3), {.batch = 0}), kInvalidArgument, "batch is 0");
  EXPECT_ERROR(Loader(Counting(3)).seek({0, 1}), kInvalidArgument, "no batch 1");
  EXPECT_ERROR(TensorDataset(zeros({3}), zeros({4})), kShape, "[3]", "[4]");
}

TEST(Dataset, ASubsetPicksRowsOfTensors) {
  const TensorDataset whole(reshape(arange(8), {4, 2}), arange(4));
  const auto [input, target] = Loader(Subset(whole, {3, 1})).next();
  EXPECT_TRUE(near(input, {6, 7, 2, 3}));
  EXPECT_TRUE(near(target, {3, 1}));
}

TEST(Dataset, ASplitHasEachRowOnOneSide) {
  SKIP_UNLESS_DEVICE_HAS(kI64);
  auto [rows, test] = random_split(100, 0.2, /*seed=*/3);
  EXPECT_EQ(test.size(), 20);
  EXPECT_NE(test, random_split(100, 0.2, /*seed=*/4).test);
  rows.insert(rows.end(), test.begin(), test.end());
  EXPECT_TRUE(
      std::ranges::is_permutation(rows, arange(100, DType::kI64).to_vector<std::int64_t>()));
}

}  // namespace
}  // namespace reel::data
