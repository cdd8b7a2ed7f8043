// Ops whose shapes depend on values, searches and quantiles. Expected values are NumPy's.

#include "tests/support.h"

namespace reel {
namespace {

class Selection : public BothModes {};
RUN_IN_BOTH_MODES(Selection);

TEST(EagerSelection, GivesAsManyAsThereAre) {
  const Tensor x = reshape(floats({0, 3, kNan, -0.0F, 3, 1}), {2, 3});
  EXPECT_TRUE(matches(nonzero(x), reshape(ints({0, 1, 0, 2, 1, 1, 1, 2}), {4, 2})));
  EXPECT_TRUE(near(masked_select(x, x > 0), {3, 3, 1}));
  EXPECT_TRUE(near(unique(floats({kNan, 2, -0.0F, kNan, 0, 2})), {0, 2, kNan}));
  EXPECT_TRUE(matches(bincount(ints({3, 0, 3})), ints({1, 0, 0, 2})));
  EXPECT_TRUE(
      near(bincount(ints({1, 1}), {.weights = floats({0.5, 2}), .minlength = 3}), {0, 2.5, 0}));
  EXPECT_TRUE(near(
      grad([](const Tensor& t) { return sum(masked_select(t, t > 1)); })(floats({1, 2})), {0, 1}));

  const auto [distinct, indices, inverse, counts, count] =
      unique_all(reshape(ints({7, 5, 7, 7}), {2, 2}));
  EXPECT_TRUE(matches(distinct, ints({5, 7})));
  EXPECT_TRUE(matches(indices, ints({1, 0})));
  EXPECT_TRUE(matches(inverse, reshape(ints({1, 0, 1, 1}), {2, 2})));
  EXPECT_TRUE(matches(counts, ints({1, 3})));
  EXPECT_TRUE(near(count, {2}));
}

TEST(EagerSelection, TakesEmptyTensorsAndNumbers) {
  EXPECT_EQ(nonzero(zeros({2, 0})).shape(), (Shape{0, 2}));
  EXPECT_EQ(nonzero(scalar(2.0F)).shape(), (Shape{1, 0}));
  EXPECT_EQ(unique(zeros({0})).shape(), Shape{0});
  EXPECT_EQ(bincount(zeros({0}, DType::kI32)).shape(), Shape{0});
  EXPECT_TRUE(near(unique(zeros({0}), {.size = 2, .fill = 9}).values, {9, 9}));
  EXPECT_TRUE(near(unique(scalar(2.0F)), {2}));
  EXPECT_TRUE(near(searchsorted(zeros({0}), floats({1})), {0}));
}

TEST(EagerSelection, IsRefusedWhereShapesAreFixed) {
  const std::map<std::string, Tensor (*)(const Tensor&)> ops = {
      {"nonzero", [](const Tensor& x) { return nonzero(x); }},
      {"masked_select", [](const Tensor& x) { return masked_select(x, x > 0); }},
      {"unique", [](const Tensor& x) { return unique(x); }},
      {"unique_all", [](const Tensor& x) { return unique_all(x).counts; }},
      {"bincount", [](const Tensor& x) { return bincount(x); }},
  };
  for (const auto& [name, f] : ops) {
    EXPECT_ERROR(compile(f)(ints({1})), kTrace, name + ":", ".size");
    EXPECT_ERROR(vmap(f)(ones({2, 2}, DType::kI32)), kTrace, name + ":");
    const Tape tape;
    EXPECT_ERROR(f(ints({1})), kTrace, name + ":");
  }
}

TEST_P(Selection, ASizeGivesPaddingAndTheWholeCount) {
  const auto positive =
      in_mode([](const Tensor& x) { return masked_select(x, x > 0, {.size = 2, .fill = -1}); });
  EXPECT_TRUE(near(positive(floats({0, 4, 0})).values, {4, -1}));
  const auto [kept, count] = positive(floats({5, 6, 7}));
  EXPECT_TRUE(near(kept, {5, 6}));
  EXPECT_TRUE(near(count, {3}));

  const auto runs = in_mode([](const Tensor& x) { return unique_all(x, {.size = 2}); });
  EXPECT_TRUE(near(runs(ints({9, 8, 7, 8})).counts, {1, 2}));
  EXPECT_TRUE(near(runs(ints({9, 8, 7, 8})).inverse, {2, 1, 0, 1}));
  EXPECT_TRUE(near(runs(ints({4, 4, 4, 4})).counts, {4, 0}));

  const auto bins = in_mode([](const Tensor& x) { return bincount(x, {.size = 3}); });
  EXPECT_TRUE(near(bins(ints({2, 2})), {0, 0, 2}));
  EXPECT_ERROR(values(bins(ints({2, 3}))), kIndex, "3");
  EXPECT_ERROR(values(bins(ints({2, -1}))), kIndex, "negative");
}

TEST_P(Selection, ASearchTakesEitherSideAndPutsNanLast) {
  const Tensor sorted = floats({1, 2, 2, kInf, kNan});
  const Tensor wanted = floats({0, 2, kInf, kNan});
  EXPECT_TRUE(near(in_mode([&](const Tensor& x) { return searchsorted(sorted, x); })(wanted),
                   {0, 1, 3, 4}));
  EXPECT_TRUE(near(searchsorted(sorted, wanted, Side::kRight), {0, 3, 4, 5}));
  EXPECT_TRUE(
      near(searchsorted(reshape(ints({1, 3, 5, 0, 0, 9}), {2, 3}), reshape(ints({4, 0}), {1, 2})),
           {2, 0, 2, 0}));
}

TEST_P(Selection, QuantilesInterpolateAndKeepNanAndInfinity) {
  const Tensor rows = reshape(
      floats({4, 1, 2, 3, 1, kNan, 2, 3, kInf, 1, kInf, kInf, -3e38, 3e38, -3e38, 3e38}), {4, 4});
  EXPECT_TRUE(
      near(in_mode([](const Tensor& x) { return median(x, 1); })(rows), {2.5, kNan, kInf, 0}));
  EXPECT_TRUE(near(quantile(rows[0], {0, 0.25, 1}), {1, 1.75, 4}));
  EXPECT_TRUE(near(gradient([](const Tensor& x) { return quantile(x, 0.25); }, rows[0]),
                   {0, 0.25, 0.75, 0}));
}

TEST(Median, AGraphServesOddAndEvenCounts) {
  const Graph graph = trace([](const Tensor& x) { return median(x); }, {{"x", {"n"}}});
  EXPECT_TRUE(near(graph(floats({9, 1, 2}))[0], {2}));
  EXPECT_TRUE(near(graph(floats({9, 1, 2, 3}))[0], {2.5}));
}

TEST(EagerSelection, BadArgumentsAreNamed) {
  EXPECT_ERROR(nonzero(ones({2}), {.size = -1}), kInvalidArgument, "nonzero:");
  EXPECT_ERROR(masked_select(ones({2}), ones({2})), kDTypeMismatch, "masked_select:");
  EXPECT_ERROR(unique(ones({2}, DType::kComplex64)), kDTypeMismatch, "unique:");
  EXPECT_ERROR(bincount(ones({2})), kDTypeMismatch, "bincount:");
  EXPECT_ERROR(bincount(ints({1}), {.weights = ones({2})}), kShape, "bincount:");
  EXPECT_ERROR(searchsorted(ones({2, 3}), ones({3, 1})), kShape, "searchsorted:");
  EXPECT_ERROR(median(ones({2, 0}), 1), kShape, "median:", "[2,0]");
  EXPECT_ERROR(median(ints({1})), kDTypeMismatch, "median:");
  EXPECT_ERROR(quantile(ones({2}), 1.5), kInvalidArgument, "quantile:", "1.5");
}

}  // namespace
}  // namespace reel
