// Kernels that work in blocks, at sizes past their blocks, against their decompositions. The op
// table checks those against PyTorch.

#include "reel/core/dispatch/apply.h"
#include "reel/core/ir/primitives.h"
#include "reel/graph/fused/routing.h"
#include "tests/support.h"

namespace reel::internal {
namespace {

void check(const Op& op, Tensors inputs, const Attributes& attributes) {
  for (const auto& [dtype, tolerance] : {std::pair(DType::kF64, 1e-10), {DType::kF32, 2e-4}}) {
    for (Tensor& input : inputs) input = is_floating(input.dtype()) ? cast(input, dtype) : input;
    const auto on = [&](int count) {
      const Threads threads(count);
      return apply_all(op, inputs, attributes);
    };
    const Tensors results = on(1);
    const Tensors spread = on(3);
    const Tensors expected = op.decompose(attributes, inputs);
    for (std::size_t i = 0; i < results.size(); ++i) {
      EXPECT_TRUE(matches(results[i], expected[i], tolerance)) << op.name << inputs[0].shape();
      EXPECT_TRUE(matches(spread[i], results[i])) << op.name << inputs[0].shape();
    }
  }
}

void check_convolutions(const Shape& image, const Shape& kernel, const Shape& size,
                        const Shape& stride, const Shape& padding, const Shape& dilation) {
  const Tensor x = randn(image);
  const Tensor weight = randn(kernel);
  const Tensor y = randn({image[0], size[0], size[1], kernel[3]});
  check(kConvolution, {x, weight}, {size, stride, padding, dilation, /*groups=*/1L});
  check(kConvolutionTranspose, {y, weight},
        {sub_shape(image, 1, 3), stride, padding, dilation, /*groups=*/1L});
  check(kConvolutionWeight, {x, y},
        {sub_shape(kernel, 0, 2), stride, padding, dilation, /*groups=*/1L});
}

TEST(BlockedKernels, Convolution) {
  check_convolutions({3, 17, 15, 1}, {3, 3, 1, 19}, {17, 15}, {1, 1}, {1, 1}, {1, 1});
  check_convolutions({9, 7, 7, 37}, {3, 3, 37, 5}, {7, 7}, {1, 1}, {1, 1}, {1, 1});
  check_convolutions({2, 9, 12, 3}, {2, 3, 3, 260}, {5, 3}, {2, 3}, {1, 2}, {1, 3});
  check_convolutions({1, 1, 2, 700}, {1, 1, 700, 2}, {1, 2}, {1, 1}, {0, 0}, {1, 1});
  check_convolutions({2, 3, 3, 2}, {2, 2, 2, 3}, {9, 1}, {1, 1}, {3, 0}, {1, 1});
}

TEST(BlockedKernels, ConvolutionOfNothingButPadding) {
  check_convolutions({1, 0, 5, 1}, {1, 1, 1, 1}, {2, 7}, {1, 1}, {1, 1}, {1, 1});
}

TEST(BlockedKernels, MaxPoolWithTiesNanAndPadding) {
  const Tensor levels = floor(4 * rand({5, 21, 20, 19}));
  const Tensor x = where(rand_like(levels) < 0.02, kNan, where(levels < 2, -kInf, levels));
  for (const Attributes& windows :
       {Attributes{Shape{2, 2}, Shape{2, 2}, Shape{0, 0}, Shape{1, 1}},
        Attributes{Shape{3, 2}, Shape{1, 3}, Shape{1, 1}, Shape{2, 1}}}) {
    check(kMaxPool, {x}, windows);
    check(kMaxPoolBackward, {x, randn_like(apply(kMaxPool, {x}, windows))}, windows);
  }
}

TEST(BlockedKernels, Attention) {
  for (const auto& [queries, keys] : {std::pair(70, 70), {1, 130}, {97, 33}, {260, 270}}) {
    const Tensor query = slice(randn({2, queries, 2, 40}), 3, 7);
    const Tensor key = swapaxes(randn({2, 2, keys, 33}), 1, 2);
    const Tensor value = randn({2, keys, 2, 5});
    for (const bool causal : {false, true}) {
      check(kAttention, {query, key, value}, {0.2, causal});
      check(kAttentionBackward, {query, key, value, randn({2, queries, 2, 5})}, {0.2, causal});
    }
  }
}

TEST(BlockedKernels, RoutedProducts) {
  const Tensor scattered = cast(floor(5 * rand({60})), DType::kI32) - 1;
  for (const Tensor& route : {scattered, sort(scattered), full({60}, 2, DType::kI32)}) {
    const Tensor x = randn({60, 200});
    for (const bool flip : {false, true}) {
      const Shape matrix = flip ? Shape{195, 200} : Shape{200, 195};
      check(kRoutedMatmul, {x, route, randn(matrix), randn(matrix), randn(matrix)}, {flip});
    }
    check(kRoutedOuter, {x, route, randn({60, 70})}, {std::int64_t{3}});
  }
}

}  // namespace
}  // namespace reel::internal
