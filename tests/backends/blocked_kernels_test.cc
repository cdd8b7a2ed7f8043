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
    if (!device_has(dtype)) continue;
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
  const std::int64_t groups = image[3] / kernel[2];
  const Tensor x = randn(image);
  const Tensor weight = randn(kernel);
  const Tensor y = randn({image[0], size[0], size[1], kernel[3]});
  check(kConvolution, {x, weight}, {size, stride, padding, dilation, groups});
  check(kConvolutionTranspose, {y, weight},
        {sub_shape(image, 1, 3), stride, padding, dilation, groups});
  check(kConvolutionWeight, {x, y}, {sub_shape(kernel, 0, 2), stride, padding, dilation, groups});
}

TEST(BlockedKernels, Convolution) {
  check_convolutions({3, 17, 15, 1}, {3, 3, 1, 19}, {17, 15}, {1, 1}, {1, 1}, {1, 1});
  check_convolutions({9, 7, 7, 37}, {3, 3, 37, 5}, {7, 7}, {1, 1}, {1, 1}, {1, 1});
  check_convolutions({2, 9, 12, 3}, {2, 3, 3, 260}, {5, 3}, {2, 3}, {1, 2}, {1, 3});
  check_convolutions({1, 1, 2, 700}, {1, 1, 700, 2}, {1, 2}, {1, 1}, {0, 0}, {1, 1});
  check_convolutions({2, 3, 3, 2}, {2, 2, 2, 3}, {9, 1}, {1, 1}, {3, 0}, {1, 1});
}

TEST(BlockedKernels, ConvolutionInSeveralBlocksOfRowsOrColumns) {
  check_convolutions({2, 41, 19, 5}, {3, 2, 5, 35}, {20, 18}, {2, 1}, {0, 1}, {1, 3});
  check_convolutions({2, 2, 601, 3}, {1, 5, 3, 7}, {2, 599}, {1, 1}, {0, 3}, {1, 2});
  check_convolutions({1, 5, 5, 130}, {3, 3, 130, 270}, {5, 5}, {1, 1}, {1, 1}, {1, 1});
  // The padding is wider than the kernel, and the result ends before the image does.
  check_convolutions({2, 9, 9, 2}, {2, 2, 2, 3}, {6, 7}, {1, 1}, {3, 2}, {1, 1});
}

TEST(BlockedKernels, DepthwiseAndGroupedConvolution) {
  check_convolutions({3, 9, 11, 119}, {3, 3, 1, 119}, {9, 11}, {1, 1}, {1, 1}, {1, 1});
  check_convolutions({2, 17, 14, 6}, {4, 5, 1, 6}, {5, 4}, {2, 4}, {2, 3}, {3, 2});
  check_convolutions({2, 1, 700, 9}, {1, 7, 1, 9}, {1, 700}, {1, 1}, {0, 3}, {1, 1});
  check_convolutions({3, 15, 15, 3}, {3, 3, 1, 6}, {8, 8}, {2, 2}, {1, 1}, {1, 1});
  check_convolutions({2, 12, 12, 74}, {3, 3, 37, 10}, {12, 12}, {1, 1}, {1, 1}, {1, 1});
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

// With each of the lists of optional inputs.
void check_attention(std::int64_t queries, std::int64_t keys, std::int64_t key_heads,
                     const std::vector<Tensors>& extras) {
  const Tensors inputs = {slice(randn({2, queries, 2, 40}), 3, 7),
                          swapaxes(randn({2, key_heads, keys, 33}), 1, 2),
                          randn({2, keys, key_heads, 5})};
  for (const Tensors& more : extras) {
    for (const bool causal : {false, true}) {
      Tensors all = inputs;
      all.append(more.begin(), more.end());
      check(kAttention, all, {0.2, causal, 0.3});
      all.insert(all.begin() + 3, randn({2, queries, 2, 5}));
      check(kAttentionBackward, all, {0.2, causal, 0.3});
    }
  }
}

TEST(BlockedKernels, Attention) {
  for (const auto& [queries, keys] : {std::pair(70, 70), {1, 130}, {97, 33}, {260, 270}, {7, 9001}})
    check_attention(queries, keys, 2, {{}});
}

TEST(BlockedKernels, AttentionWithMasksCountsDropoutAndSharedKeys) {
  for (const auto& [queries, keys] : {std::pair(1, 37), {101, 67}, {13, 700}}) {
    const Tensor flags = rand({2, 1, queries, keys}) < rand({queries, 1}) - 0.1;
    const Tensor terms = where(rand({1, 2, 1, keys}) < 0.2, -kInf, randn({keys}));
    const Tensor seen = cast(floor(rand({2, 1, queries, 1}) * (keys + 20)), DType::kI32) - 10;
    const Tensor draw = next_draw(nullptr, default_device());
    check_attention(queries, keys, 1,
                    {{flags}, {terms, draw}, {seen}, {draw}, {flags, seen, draw}});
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
