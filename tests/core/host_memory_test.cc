#include <xtensor/containers/xarray.hpp>
#include <xtensor/generators/xbuilder.hpp>

#include "reel/xtensor.h"
#include "tests/support.h"

namespace reel {
namespace {

TEST(FromBuffer, SharesTheBufferUntilTheLastViewGoes) {
  std::vector<float> buffer = {1, 2, 3, 4};
  const float* released = nullptr;
  Tensor row;
  {
    const Tensor t =
        from_buffer(buffer.data(), {2, 2}, [&](const float* data) { released = data; });
    EXPECT_EQ(&xtensor_view<float>(t)(1, 0), &buffer[2]);
    row = t[1];
  }
  EXPECT_TRUE(near(2 * row, {6, 8}));
  EXPECT_EQ(released, nullptr);
  row = {};
  EXPECT_EQ(released, buffer.data());
}

TEST(FromBuffer, IsNeverWrittenEvenAsAVariable) {
  const std::vector<float> buffer = {1, 2, 3};
  const Variable w(from_buffer(buffer.data(), {3}));
  const auto twice = compile([&] { w.assign(2 * w); });
  twice();
  twice();
  EXPECT_TRUE(near(w, {4, 8, 12}));
  EXPECT_EQ(buffer, (std::vector<float>{1, 2, 3}));
}

TEST(FromBuffer, LeavesARefusedBufferWithItsOwner) {
  float value = 0;
  const auto deleter = [](float*) { ADD_FAILURE(); };
  EXPECT_ERROR(from_buffer(&value, {-1}, deleter), kShape, "negative");
  EXPECT_ERROR(from_buffer(static_cast<float*>(nullptr), {1}, deleter), kInvalidArgument,
               "from_buffer", "null");
}

TEST(Xtensor, ViewsFollowAnyStridesAndKeepTheElementsAlive) {
  const auto matrix = [] { return reshape(arange(6), {2, 3}); };
  using Array = xt::xarray<int>;
  EXPECT_EQ(Array(xtensor_view<int>(transpose(matrix()))), (Array{{0, 3}, {1, 4}, {2, 5}}));
  EXPECT_EQ(Array(xtensor_view<int>(flip(matrix()))), (Array{{5, 4, 3}, {2, 1, 0}}));
  EXPECT_EQ(Array(xtensor_view<int>(broadcast_to(matrix()[1], {2, 3}))),
            (Array{{3, 4, 5}, {3, 4, 5}}));
  EXPECT_EQ(Array(xtensor_view<int>(slice(matrix(), 1, 2)) + Array{0, 10}),
            (Array{{2, 12}, {5, 15}}));
  EXPECT_EQ(xtensor_view<int>(matrix()[1][1])(), 4);
  EXPECT_EQ(xtensor_view<float>(zeros({0, 2})).size(), 0);
  EXPECT_ERROR(xtensor_view<float>(matrix()), kDTypeMismatch, "xtensor_view", "i32", "f32");
}

TEST(Xtensor, ExpressionsBecomeTensors) {
  const xt::xarray<double, xt::layout_type::column_major> columns = {{1, 2}, {3, 4}};
  EXPECT_TRUE(matches(from_xtensor(columns), tensor<double>({{1, 2}, {3, 4}})));
  EXPECT_TRUE(matches(from_xtensor(columns > 2), tensor<bool>({{false, false}, {true, true}})));
  EXPECT_TRUE(
      matches(from_xtensor(2 * xt::arange(3) + xtensor_view<int>(ints({1}))), ints({1, 3, 5})));
}

}  // namespace
}  // namespace reel
