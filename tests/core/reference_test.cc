// Values against xtensor, at sizes on both sides of every vector width and tile.

#include <xtensor/containers/xadapt.hpp>
#include <xtensor/containers/xarray.hpp>
#include <xtensor/core/xmath.hpp>
#include <xtensor/misc/xmanipulation.hpp>
#include <xtensor/misc/xsort.hpp>
#include <xtensor/views/xview.hpp>

#include "tests/support.h"

namespace reel {
namespace {

using Array = xt::xarray<double>;

Array to_array(const Tensor& t) {
  return xt::adapt(values(t), std::vector<std::size_t>(t.shape().begin(), t.shape().end()));
}

testing::AssertionResult agrees(const Tensor& actual, const Array& expected,
                                double tolerance = 1e-6) {
  if (actual.shape() != Shape(expected.shape().begin(), expected.shape().end())) {
    return testing::AssertionFailure() << "the shape is " << actual.shape();
  }
  return near(actual, {expected.begin(), expected.end()}, tolerance);
}

class Reference : public BothModes {};
RUN_IN_BOTH_MODES(Reference);

TEST_P(Reference, BroadcastArithmetic) {
  const std::vector<std::pair<Shape, Shape>> shapes = {
      {{}, {}},         {{1}, {17}},         {{33}, {33}},
      {{5, 1}, {1, 7}}, {{3, 1, 9}, {4, 1}}, {{2, 3, 1, 2, 5}, {3, 4, 1, 5}},
      {{20000}, {}},    {{70, 300}, {300}},  {{3, 9000}, {3, 1}},
      {{5000, 3}, {3}}};
  for (const auto& [left, right] : shapes) {
    SCOPED_TRACE(testing::Message() << left << right);
    const Tensor a = randn(left);
    const Tensor b = rand(right) + 1;
    const auto f = in_mode([](const Tensor& x, const Tensor& y) {
      return where(x < y - 1, maximum(x / y, -abs(x)), x * y + x);
    });
    const Array x = to_array(a);
    const Array y = to_array(b);
    EXPECT_TRUE(agrees(f(a, b), xt::where(x < y - 1, xt::maximum(x / y, -xt::abs(x)), x * y + x)));
  }
}

TEST_P(Reference, Reductions) {
  const std::vector<std::pair<Shape, std::vector<std::size_t>>> cases = {{{1}, {0}},
                                                                         {{37}, {0}},
                                                                         {{30001}, {0}},
                                                                         {{7, 13}, {0}},
                                                                         {{7, 13}, {1}},
                                                                         {{700, 3}, {0}},
                                                                         {{700, 3}, {1}},
                                                                         {{300, 270}, {0}},
                                                                         {{3, 9000}, {1}},
                                                                         {{4, 5, 6}, {1}},
                                                                         {{4, 5, 6}, {0, 2}},
                                                                         {{3, 4, 5, 6}, {0, 2}},
                                                                         {{3, 4, 5, 6}, {1, 3}}};
  for (const auto& [shape, axes] : cases) {
    SCOPED_TRACE(testing::Message() << shape << Shape(axes));
    const Tensor t = rand(shape);
    const auto [total, largest, smallest, squares, whole] = in_mode([&](const Tensor& x) {
      return std::tuple(sum(x, axes), max(x, axes), min(x, axes), mean(square(x - 1), axes),
                        sum(cast(9 * x, DType::kI32), axes));
    })(t);
    const Array x = to_array(t);
    EXPECT_TRUE(agrees(total, xt::sum(x, axes)));
    EXPECT_TRUE(agrees(largest, xt::amax(x, axes), 0));
    EXPECT_TRUE(agrees(smallest, xt::amin(x, axes), 0));
    EXPECT_TRUE(agrees(squares, xt::mean(Array(xt::square(x - 1)), axes)));
    EXPECT_TRUE(agrees(whole, xt::sum(Array(xt::floor(to_array(9 * t))), axes), 0));
  }
}

TEST_P(Reference, RowFunctions) {
  for (const std::int64_t width : {1, 7, 16, 67, 9001}) {
    const Tensor t = 3 * randn({3, width});
    const Tensor weight = randn({width});
    const auto [soft, log_soft, normed] = in_mode([&](const Tensor& x) {
      return std::tuple(softmax(x), log_softmax(x), layer_norm(x, weight, 2 * weight));
    })(t);
    const auto row_sum = [](const Array& a) -> Array {
      return xt::expand_dims(Array(xt::sum(a, {1})), 1);
    };
    const Array x = to_array(t);
    const Array probabilities = xt::exp(x) / row_sum(xt::exp(x));
    EXPECT_TRUE(agrees(soft, probabilities));
    EXPECT_TRUE(agrees(log_soft, xt::log(probabilities)));
    const Array centered = x - row_sum(x) / width;
    const Array unit = centered / xt::sqrt(row_sum(centered * centered) / width + 1e-5);
    EXPECT_TRUE(agrees(normed, (unit + 2) * to_array(weight), 2e-6));
  }
}

TEST_P(Reference, Rearranging) {
  const Tensor t = randn({70, 5, 130});
  const auto [turned, cut, joined, top] = in_mode([](const Tensor& x) {
    return std::tuple(contiguous(transpose(x, {2, 0, 1})), slice(x, 2, 3, -4, 5),
                      concat({x, 2 * x}, 1), topk(x, 130, 2, false).values);
  })(t);
  const Array x = to_array(t);
  EXPECT_TRUE(agrees(turned, xt::transpose(x, {2, 0, 1}), 0));
  EXPECT_TRUE(agrees(cut, xt::view(x, xt::all(), xt::all(), xt::range(3, 126, 5)), 0));
  EXPECT_TRUE(agrees(joined, xt::concatenate(xt::xtuple(x, Array(2 * x)), 1), 0));
  EXPECT_TRUE(agrees(top, xt::sort(x, 2), 0));
}

}  // namespace
}  // namespace reel
