#include "reel/core/dispatch/apply.h"
#include "reel/core/ir/primitives.h"
#include "reel/graph/fused/adamw.h"
#include "reel/graph/fused/routing.h"
#include "tests/op_table/op_cases.h"

namespace reel::test {
namespace {

// The new weight and both moments after a third step.
Tensor adamw(const internal::Op& op, std::vector<Tensor> inputs,
             const std::vector<Tensor>& gradient) {
  const DType dtype = inputs[0].dtype();
  const Device device = inputs[0].device();
  inputs.insert(inputs.end(), {scalar(2, device), scalar(true, device)});
  for (const double setting : {0.1, 0.8, 0.9, 1e-3, 0.05})
    inputs.push_back(full({}, setting, dtype, device));
  inputs.insert(inputs.end(), gradient.begin(), gradient.end());
  const internal::Tensors results = internal::apply_all(op, inputs, {/*coupled=*/false});
  return stack({results[0], results[1], results[2]}) * cast(results[3], dtype);
}

Tensor layer_norm_backward(const std::vector<Tensor>& inputs) {
  const internal::Tensors parts = internal::apply_all(internal::kLayerNormBackward, inputs, {1e-5});
  return concat({flatten(parts[0]), parts[1], parts[2]});
}

// The primitives have the second axis of each tensor last, or for attention third.
Tensor on_moved(const internal::Op& op, std::int64_t place, std::vector<Tensor> inputs,
                const internal::Attributes& attributes) {
  for (Tensor& input : inputs) input = moveaxis(input, 1, place);
  std::vector<Tensor> parts;
  for (const Tensor& result : internal::apply_all(op, inputs, attributes))
    parts.push_back(flatten(moveaxis(result, place, 1)));
  return concat(parts);
}

Tensor weight_gradient(const Tensor& x, const Tensor& y) {
  const std::vector<Tensor> images = {moveaxis(x, 1, 3), moveaxis(y, 1, 3)};
  const internal::Attributes windows = {Shape{2, 3}, Shape{2, 1}, Shape{1, 0}, Shape{1, 1},
                                        std::int64_t{1}};
  return transpose(internal::apply_all(internal::kConvolutionWeight, images, windows)[0],
                   {3, 2, 0, 1});
}

// Rows 0 and 2 go with the second matrix, row 1 with the first, and row 3 with none.
internal::Tensors routed(const internal::Op& op, std::vector<Tensor> inputs,
                         const internal::Attribute& attribute) {
  inputs.insert(inputs.begin() + 1, tensor<int>({1, 0, 1, 7}).to(inputs[0].device()));
  return internal::apply_all(op, inputs, {attribute});
}

}  // namespace

OpCases network_rows() {
  return {
      {"softmax", {{3, 11}}, OP(softmax(a)), "F.softmax(a, -1)"},
      {"softmax_down", {{4, 3}}, OP(softmax(a, 0)), "F.softmax(a, 0)"},
      {"log_softmax", {{3, 11}}, OP(log_softmax(a)), "F.log_softmax(a, -1)"},
      {"layer_norm", {{2, 2, 9}, {9}, {9}}, OP(layer_norm(a, b, c)), "F.layer_norm(a, [9], b, c)"},
      {"layer_norm_plain", {{35}}, OP(layer_norm(a)), "F.layer_norm(a, [35])"},
      {"layer_norm_backward",
       {{2, 9}, {9}, {2, 9}},
       OP(layer_norm_backward({a, b, c})),
       "layer_norm_backward(a, b, c)"},
      {"adamw",
       {{9}, {9}, {9}, {9}},
       OP(adamw(internal::kAdamW, {a, b, c}, {d})),
       "3 * adamw(a, b, c, d)",
       kPositive},
      {"adamw_outer",
       {{2, 9}, {2, 9}, {2, 9}, {2, 1}, {1, 9}},
       OP(adamw(internal::kAdamWOuter, {a, b, c}, {d, e})),
       "3 * adamw(a, b, c, d * e)",
       kPositive | kPlanOnly},

      {"windows",
       {{2, 7}},
       OP(internal::apply(internal::kWindows, {a}, {1L, 2L, 3L, 2L})),
       "a[:, [[0, 3], [2, 5]]]"},
      {"overlap_add",
       {{2, 2}},
       OP(internal::apply(internal::kOverlapAdd, {a}, {0L, 3L, 1L, 1L})),
       "np.array([a[0, 0], a[0, 1] + a[1, 0], a[1, 1]])"},
      {"conv1d", {{2, 2, 6}, {3, 2, 3}, {3}}, OP(conv1d(a, b, c)), "F.conv1d(a, b, c)", kComplex},
      {"conv1d_one_signal",
       {{4, 9}, {2, 2, 2}},
       OP(conv1d(a, b, {}, {.stride = 2, .padding = 2, .dilation = 3, .groups = 2})),
       "F.conv1d(a, b, None, 2, 2, 3, 2)"},
      {"conv2d",
       {{2, 2, 4, 3}, {2, 2, 3, 2}, {2}},
       OP(conv2d(a, b, c, {.padding = 1})),
       "F.conv2d(a, b, c, padding=1)"},
      {"conv2d_depthwise",
       {{1, 2, 5, 6}, {4, 1, 2, 2}},
       OP(conv2d(a, b, {}, {.stride = {2, 1}, .padding = {1, 0}, .dilation = {1, 3}, .groups = 2})),
       "F.conv2d(a, b, None, (2, 1), (1, 0), (1, 3), 2)"},
      {"conv2d_no_batch", {{0, 2, 3, 3}, {2, 2, 2, 2}}, OP(conv2d(a, b)), "F.conv2d(a, b)"},
      {"conv2d_strided",
       {{1, 2, 6, 5}, {2, 2, 2, 2}},
       OP(conv2d(a, b, {}, {.stride = {3, 2}, .padding = {0, 2}, .dilation = {1, 2}})),
       "F.conv2d(a, b, None, (3, 2), (0, 2), (1, 2))"},
      {"conv_weight",
       {{2, 1, 3, 4}, {2, 2, 2, 2}},
       OP(weight_gradient(a, b)),
       "gradients('conv2d', [a, np.zeros((2, 1, 2, 3))], b, stride=(2, 1), padding=(1, 0))"
       "[-12:].reshape(2, 1, 2, 3)"},
      {"conv_transpose1d_past_its_windows",
       {{1, 2, 3}, {2, 1, 2}},
       OP(conv_transpose1d(a, b, {}, {.output_padding = 2, .dilation = 3})),
       "F.conv_transpose1d(a, b, None, 1, 0, 2, 1, 3)"},
      {"conv_transpose1d",
       {{2, 2, 4}, {2, 3, 3}, {3}},
       OP(conv_transpose1d(a, b, c, {.stride = 2})),
       "F.conv_transpose1d(a, b, c, 2)"},
      {"conv_transpose2d",
       {{4, 2, 3}, {4, 1, 3, 2}, {2}},
       OP(conv_transpose2d(a, b, c,
                           {.stride = {3, 1},
                            .padding = 1,
                            .output_padding = {2, 1},
                            .dilation = {1, 2},
                            .groups = 2})),
       "F.conv_transpose2d(a, b, c, (3, 1), 1, (2, 1), 2, (1, 2))"},

      {"segment_max",
       {{4, 3}},
       OP(segment_max(a, tensor<int>({2, 0, 2, 2}).to(a.device()), 3)),
       "np.stack([a[1], 0 * a[1], a[[0, 2, 3]].max(0)])"},
      {"segment_softmax",
       {{3, 2}},
       OP(segment_softmax(a, tensor<int>({1, 1, 0}).to(a.device()), 3)),
       "np.concat([F.softmax(a[:2], 0), F.softmax(a[2:], 0)])"},
      {"lerp", {{2, 3}, {3}, {2, 1}}, OP(lerp(a, b, c)), "torch.lerp(a, b, c)"},
      {"conv3d",
       {{1, 2, 3, 2, 3}, {2, 2, 2, 2, 2}},
       OP(conv3d(a, b, {.padding = {1, 0, 0}})),
       "F.conv3d(a, b, padding=(1, 0, 0))"},
      {"interpolate",
       {{1, 2, 2, 3}},
       OP(interpolate(a, {.size = {3, 4}, .mode = Interpolation::kLinear})),
       "F.interpolate(a, (3, 4), mode='bilinear')"},
      {"grid_sample",
       {{1, 2, 2, 3}, {1, 1, 3, 2}},
       OP(grid_sample(a, b / 4)),
       "F.grid_sample(a, b / 4, align_corners=False)"},
      {"normalize", {{2, 5}}, OP(normalize(a)), "F.normalize(a)"},
      {"max_pool1d",
       {{2, 11}},
       OP(max_pool1d(a, 3, {.stride = 2, .padding = 1, .dilation = 2})),
       "F.max_pool1d(a, 3, 2, 1, 2)"},
      {"max_pool2d", {{2, 1, 5, 6}}, OP(max_pool2d(a, {2, 3})), "F.max_pool2d(a, (2, 3))"},
      {"max_pool_backward",
       {{1, 2, 3, 4}, {1, 2, 2, 3}},
       OP(on_moved(internal::kMaxPoolBackward, 3, {a, b},
                   {Shape{2, 2}, Shape{2, 1}, Shape{1, 0}, Shape{1, 1}})),
       "gradients('max_pool2d', [a], b, kernel_size=2, stride=(2, 1), padding=(1, 0))"},
      {"avg_pool1d",
       {{1, 2, 9}},
       OP(avg_pool1d(a, 4, {.stride = 3, .padding = 2})),
       "F.avg_pool1d(a, 4, 3, 2)"},
      {"avg_pool2d",
       {{2, 4, 5}},
       OP(avg_pool2d(a, 3, {.stride = 2, .padding = 1, .count_include_pad = false})),
       "F.avg_pool2d(a, 3, 2, 1, count_include_pad=False)"},

      {"attention",
       {{2, 3, 4}, {5, 4}, {1, 5, 2}},
       OP(scaled_dot_product_attention(a, b, c)),
       "F.scaled_dot_product_attention(a, b, c)"},
      {"attention_causal",
       {{3, 2}, {4, 2}, {4, 3}},
       OP(scaled_dot_product_attention(a, b, c, {.is_causal = true, .scale = 0.3})),
       "F.scaled_dot_product_attention(a, b, c, is_causal=True, scale=0.3)"},
      {"attention_backward",
       {{1, 2, 3, 2}, {1, 2, 2, 2}, {1, 2, 2, 1}, {1, 2, 3, 1}},
       OP(on_moved(internal::kAttentionBackward, 2, {a, b, c, d}, {0.3, /*causal=*/true, 0.0})),
       "gradients('scaled_dot_product_attention', [a, b, c], d, is_causal=True, scale=0.3)"},
      {"attention_masked",
       {{2, 6, 2}, {2, 3, 2}, {2, 3, 2}, {6, 3}},
       OP(scaled_dot_product_attention(a, b, c, {.mask = d > 0})),
       "F.scaled_dot_product_attention(a, b, c, d > 0)"},
      {"attention_biased",
       {{3, 2}, {4, 2}, {4, 2}, {1, 4}},
       OP(scaled_dot_product_attention(a, b, c, {.mask = d})),
       "F.scaled_dot_product_attention(a, b, c, d)"},
      {"attention_grouped",
       {{4, 2, 2}, {2, 3, 2}, {2, 3, 1}},
       OP(scaled_dot_product_attention(a, b, c, {.is_causal = true})),
       "F.scaled_dot_product_attention(a, b, c, is_causal=True, enable_gqa=True)"},
      {"attention_shared",
       {{1, 2, 2, 2, 2}, {2, 1, 3, 2}, {2, 1, 3, 1}, {2, 1, 1, 3}},
       OP(scaled_dot_product_attention(a, b, c, {.mask = d})),
       "F.scaled_dot_product_attention(a, b, c, d)"},
      {"attention_cached",
       {{2, 2, 2}, {2, 5, 2}, {2, 5, 1}},
       OP(scaled_dot_product_attention(a, b, c,
                                       {.is_causal = true,
                                        .length = tensor<int>({4, 2}).to(a.device()),
                                        .offset = full({}, 2, DType::kI32, a.device())})),
       "F.scaled_dot_product_attention(a, b, c, np.arange(5) < np.array([[[3], [4]], [[2], "
       "[2]]]))"},

      {"routed_matmul",
       {{4, 3}, {2, 3}, {2, 3}},
       OP(routed(internal::kRoutedMatmul, {a, b, c}, true)[0]),
       "np.stack([c @ a[0], b @ a[1], c @ a[2], np.zeros(2)])"},
      {"routed_outer",
       {{4, 3}, {4, 2}},
       OP(routed(internal::kRoutedOuter, {a, b}, std::int64_t{3})[1]),
       "a[[0, 2]].T @ b[[0, 2]]"},
  };
}

}  // namespace reel::test
