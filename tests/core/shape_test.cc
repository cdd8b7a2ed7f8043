#include "tests/support.h"

namespace reel {
namespace {

constexpr std::int64_t kHuge = std::int64_t{1} << 40;

TEST(ShapeHelpers, CountElementsAndBytes) {
  EXPECT_EQ(element_count({}), 1);
  EXPECT_EQ(element_count({2, 0, 3}), 0);
  EXPECT_EQ(byte_count({2, 3}, DType::kF64), 48);
  EXPECT_ERROR(element_count({2, -3}), kShape, "[2,-3]", "negative");
  EXPECT_ERROR(element_count({kHuge, kHuge}), kShape, "too large");
  EXPECT_ERROR(byte_count({kHuge, 1 << 22}, DType::kF32), kShape, "too large");
}

TEST(ShapeHelpers, StridesAndOffsets) {
  EXPECT_EQ(row_major_strides({2, 3, 4}), (Strides{12, 4, 1}));
  EXPECT_EQ(broadcast_strides({3, 1}, {2, 3, 4}), (Strides{0, 1, 0}));
  EXPECT_EQ(unravel_index(17, {2, 3, 4}), (Shape{1, 1, 1}));
  EXPECT_EQ(element_offset({1, 2, 3}, {12, 4, 1}), 23);
  EXPECT_ERROR(unravel_index(24, {2, 3, 4}), kIndex, "24");
  EXPECT_ERROR(broadcast_strides({3}, {2}), kNotBroadcastable, "[3]", "[2]");
}

TEST(ShapeHelpers, BroadcastFlattenAndReshape) {
  EXPECT_EQ(broadcast_shapes({5, 1, 3}, {4, 1}), (Shape{5, 4, 3}));
  EXPECT_EQ(broadcast_shapes({0}, {1}), Shape{0});
  EXPECT_ERROR(broadcast_shapes({0}, {2}), kNotBroadcastable, "[0]", "[2]");
  EXPECT_EQ(flatten_shape({2, 3, 4}), Shape{24});
  EXPECT_EQ(flatten_shape({2, 3, 4}, 1), (Shape{2, 12}));
  EXPECT_EQ(flatten_shape({}), Shape{1});
  EXPECT_TRUE(can_reshape({2, 6}, {-1, 4}));
  EXPECT_FALSE(can_reshape({2, 6}, {-1, 5}));
  EXPECT_FALSE(can_reshape({2, 6}, {-1, -1}));
  EXPECT_FALSE(can_reshape({0}, {-1, 0}));
}

TEST(ShapeHelpers, FansFollowTheWeightLayout) {
  EXPECT_EQ(fans({7}).in, 1);
  EXPECT_EQ(fans({7}).out, 7);
  EXPECT_EQ(fans({8, 3, 2, 5}).in, 30);
  EXPECT_EQ(fans({8, 3, 2, 5}).out, 80);
}

TEST(Shapes, HoldAnyRank) {
  const Shape deep = std::vector(12, 2);
  EXPECT_EQ(sum(transpose(ones(deep)) + 1).item<float>(), 8192);
  EXPECT_EQ(deep, std::vector<int>(12, 2));
}

TEST(Shapes, ReshapeInfersOneExtentAndRefusesTheRest) {
  EXPECT_EQ(reshape(ones({2, 6}), {3, -1}).shape(), (Shape{3, 4}));
  EXPECT_ERROR(reshape(ones({2, 6}), {5}), kShape, "reshape", "[5]", "[2,6]");
  EXPECT_ERROR(reshape(ones({2, 6}), {-2, -6}), kShape, "reshape");
  EXPECT_ERROR(reshape(ones({0}), {kHuge, kHuge, 0}), kShape, "reshape");
  EXPECT_ERROR(zeros({-1}), kShape, "negative");
}

TEST(Shapes, ReshapeOfAViewKeepsTheLogicalOrder) {
  const Tensor x = reshape(arange(24), {2, 3, 4});
  EXPECT_TRUE(
      near(reshape(slice(x, 2, 1, 3), {3, 4}), {1, 2, 5, 6, 9, 10, 13, 14, 17, 18, 21, 22}));
  EXPECT_TRUE(near(reshape(slice(x, 1, 2), {2, 2, 2}), {8, 9, 10, 11, 20, 21, 22, 23}));
  EXPECT_TRUE(near(reshape(broadcast_to(arange(2), {3, 2}), {2, 3}), {0, 1, 0, 1, 0, 1}));
}

TEST(Shapes, SlicesFollowPython) {
  const Tensor x = arange(6);
  EXPECT_TRUE(near(slice(x, 0, -2), {4, 5}));
  EXPECT_TRUE(near(slice(x, -1, -99, 99, 4), {0, 4}));
  EXPECT_EQ(slice(x, 0, 4, 2).shape(), Shape{0});
  EXPECT_ERROR(slice(x, 0, 0, 6, 0), kInvalidArgument, "slice", "step");
}

TEST(Shapes, MisuseNamesTheOpAndTheValues) {
  EXPECT_ERROR(ones({3}) + ones({2}), kNotBroadcastable, "add", "[3]", "[2]");
  EXPECT_ERROR(matmul(ones({64, 96}), ones({128, 20})), kShape,
               "matmul: inner sizes differ: [64,96] x [128,20] (96 vs 128)");
  EXPECT_ERROR(matmul(ones({2, 1, 1}), ones({3, 1, 1})), kNotBroadcastable, "matmul");
  EXPECT_ERROR(linear(ones({1, 3}), ones({2, 4})), kShape, "linear", "[1,3]", "[2,4]");
  EXPECT_ERROR(sum(ones({2}), 1), kShape, "sum", "axis 1");
  EXPECT_ERROR(mean(ones({2, 2}), {1, -1}), kShape, "mean", "twice");
  EXPECT_ERROR(max(ones({0, 2}), 0), kShape, "max", "empty");
  EXPECT_ERROR(softmax(ones({2}), 2), kShape, "softmax", "axis 2");
  EXPECT_ERROR(transpose(ones({2, 2}), {0, 0}), kShape, "transpose");
  EXPECT_ERROR(squeeze(ones({2}), 0), kShape, "squeeze");
  EXPECT_ERROR(concat({ones({2, 3}), ones({3, 3})}, 1), kShape, "concat", "[2,3]", "[3,3]");
  EXPECT_ERROR(concat({}), kInvalidArgument, "concat");
  EXPECT_ERROR(stack({ones({2}), ones({3})}), kShape, "stack");
  EXPECT_ERROR(layer_norm(ones({2, 3}), ones({2})), kShape, "layer_norm", "weight");
  EXPECT_ERROR(topk(ones({3}), 4), kInvalidArgument, "topk", "4");
}

}  // namespace
}  // namespace reel
