#include <array>
#include <sstream>

#include "tests/support.h"

namespace reel {
namespace {

const Tensor kMadeBeforeMain = ones({2}) * 3;

std::string printed(const Tensor& t) {
  std::ostringstream text;
  text << t;
  return text.str();
}

TEST(Tensor, IsMadeFromListsVectorsAndSpans) {
  const std::vector<float> four = {1, 2, 3, 4};
  const Tensor square = tensor<float>({1, 2, 3, 4}, {2, 2});
  EXPECT_EQ(square.shape(), (Shape{2, 2}));
  EXPECT_EQ(square.to_vector<float>(), four);
  EXPECT_TRUE(matches(tensor(four, {2, 2}), square));
  EXPECT_TRUE(matches(tensor<float>(std::span(four)), flatten(square)));
  EXPECT_EQ(tensor(std::vector<bool>{true, false}).to_vector<bool>(),
            (std::vector<bool>{true, false}));
  EXPECT_EQ(scalar(2.0).dtype(), DType::kF64);
  EXPECT_EQ(scalar(2.0F).rank(), 0);
  EXPECT_EQ(square.device(), Device::cpu());
  EXPECT_ERROR(tensor(four, {3}), kShape, "[3]", "4");
}

TEST(Tensor, FillsAndCounts) {
  EXPECT_TRUE(matches(full({2}, 7), tensor<int>({7, 7})));
  EXPECT_TRUE(matches(full({2}, 0.5), tensor<float>({0.5, 0.5})));
  EXPECT_TRUE(matches(zeros({2}, DType::kBool), tensor<bool>({false, false})));
  EXPECT_TRUE(matches(arange(5, 0, -2), tensor<int>({5, 3, 1})));
  EXPECT_TRUE(matches(arange(0, 1, 0.25), tensor<float>({0, 0.25, 0.5, 0.75})));
  EXPECT_TRUE(matches(arange(5, 0, -2, DType::kU8), tensor<std::uint8_t>({5, 3, 1})));
  const std::int64_t large = std::int64_t{1} << 60;
  EXPECT_EQ(arange(large, large + 2, DType::kI64).to_vector<std::int64_t>(),
            std::vector({large, large + 1}));
  EXPECT_EQ(arange(3, 1).size(), 0);
  EXPECT_ERROR(arange(0, 1, 0), kInvalidArgument, "arange");
  EXPECT_ERROR(arange(300, DType::kU8), kInvalidArgument, "299");
}

TEST(Tensor, IsReadAsItsExactDTypeOnly) {
  const Tensor t = tensor<float>({1, 2});
  EXPECT_TRUE(t.is<float>());
  EXPECT_FALSE(t.is<double>());
  EXPECT_ERROR(t.to_vector<double>(), kDTypeMismatch, "f32", "f64");
  EXPECT_ERROR(scalar(1).item<float>(), kDTypeMismatch, "item");
  EXPECT_ERROR(t.item<float>(), kShape, "item", "[2]");
}

TEST(Tensor, CopiesAViewOutInLogicalOrder) {
  std::array<int, 4> out{};
  transpose(reshape(arange(4), {2, 2})).copy_to(std::span(out));
  EXPECT_EQ(out, (std::array{0, 2, 1, 3}));
  EXPECT_ERROR(arange(3).copy_to(out), kShape, "copy_to");
}

// But for the dtype and the bools, these are the texts of numpy.array2string with precision 6.
TEST(Tensor, PrintsAsNumPyDoes) {
  EXPECT_EQ(printed(tensor<float>({{1, 2.5}, {-30, 0.1}})),
            "[[  1. ,   2.5],\n [-30. ,   0.1]] f32[2,2]");
  EXPECT_EQ(printed(floats({1e-5, 1.5, kNan, -kInf})),
            "[1.0e-05, 1.5e+00,     nan,    -inf] f32[4]");
  EXPECT_EQ(printed(tensor<double>({1.0 / 3, 2})), "[0.333333, 2.      ] f64[2]");
  EXPECT_EQ(printed(tensor<Float16>({0.1})), "[0.1] f16[1]");
  EXPECT_EQ(printed(make_complex(floats({1, -2}), floats({0.5, -3}))),
            "[ 1.+0.5j, -2.-3.j ] complex64[2]");
  EXPECT_EQ(printed(reshape(arange(4, DType::kI8), {2, 1, 2})),
            "[[[0, 1]],\n\n [[2, 3]]] i8[2,1,2]");
  EXPECT_EQ(printed(scalar(true)), "true bool[]");
  EXPECT_EQ(printed(arange(2000)), "[   0,    1,    2, ..., 1997, 1998, 1999] i32[2000]");
  EXPECT_EQ(printed(arange(100, 117)),
            "[100, 101, 102, 103, 104, 105, 106, 107, 108, 109, 110, 111, 112, 113, 114,\n 115, "
            "116] i32[17]");
  EXPECT_EQ(printed(broadcast_to(scalar(1), {1L << 40})),
            "[1, 1, 1, ..., 1, 1, 1] i32[1099511627776]");
  EXPECT_EQ(printed(zeros({0, 3})), "[] f32[0,3]");
}

// `x[0] = y` and `g[w] = y` would change only a temporary.
static_assert(!std::is_assignable_v<Tensor, Tensor> && std::is_assignable_v<Tensor&, Tensor>);

TEST(Tensor, ItsShapeCountsNegativeAxesFromTheEnd) { EXPECT_EQ(zeros({2, 3}).shape()[-1], 3); }

TEST(Tensor, UndefinedIsAnErrorNotACrash) {
  EXPECT_FALSE(Tensor().defined());
  EXPECT_ERROR(Tensor() + 1, kInvalidArgument, "undefined");
}

TEST(Tensor, WorksInTheInitialiserOfAGlobal) { EXPECT_TRUE(near(kMadeBeforeMain, {3, 3})); }

TEST(Tensor, AnAllocationThatCannotBeMetIsAnError) {
  EXPECT_ERROR(zeros({std::int64_t{1} << 58}), kOutOfMemory, "bytes");
  EXPECT_TRUE(near(ones({2}) + 1, {2, 2}));
}

TEST(Variable, CopiesAliasAndClonesDoNot) {
  const Variable w(tensor<float>({1, 2}));
  const Variable alias = w;  // NOLINT(performance-unnecessary-copy-initialization)
  const Variable twin = w.clone();
  const Tensor before = w.value();
  w.assign(2 * w);
  EXPECT_TRUE(near(alias, {2, 4}));
  EXPECT_TRUE(near(twin, {1, 2}));
  EXPECT_TRUE(near(before, {1, 2}));
  EXPECT_TRUE(alias.aliases(w));
  EXPECT_FALSE(twin.aliases(w));
}

TEST(Variable, AssignKeepsShapeAndDType) {
  const Variable w(zeros({2}), {.name = "w"});
  EXPECT_ERROR(w.assign(zeros({3})), kShape, "\"w\"", "f32[2]", "f32[3]");
  EXPECT_ERROR(w.assign(zeros({2}, DType::kF64)), kDTypeMismatch, "f64");
  w.to(DType::kF64);
  EXPECT_TRUE(w.is<double>());
}

TEST(Variable, OnlyFloatsAreTrainable) {
  EXPECT_ERROR(Variable(scalar(0)), kDTypeMismatch, ".trainable = false");
  const Variable count(scalar(0), {.trainable = false});
  count.assign(count + 1);
  EXPECT_EQ(count.item<int>(), 1);
}

}  // namespace
}  // namespace reel
