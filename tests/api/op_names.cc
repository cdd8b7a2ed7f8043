#include <complex>

#include "names.h"

namespace reel::api {
namespace {

void use_creation() {
  CHECK(totals(zeros({2}) + ones({2}) + full({2}, 2.0), 6));
  CHECK(totals(zeros_like(eye(2)) + ones_like(eye(2)) + full_like(eye(2), 2), 12));
  CHECK(totals(arange(4), 6) && totals(arange(1, 6, 2), 9) && totals(arange(1, 3, DType::kF32), 3));
  CHECK(totals(linspace(0, 1, 3), 1.5) && totals(eye(2, 3, 2), 1));
  CHECK(totals(cast(scalar(2.5F), DType::kI32), 2) &&
        totals(convert<std::uint8_t>(scalar(300)), 255));
  CHECK(totals(real_scale_scalar(DType::kI32, 2.5), 3) && totals(scale_real(ones({2}), 3), 6));
  const Tensor i = complex_scale_scalar(DType::kComplex64, std::complex<float>(0, 1));
  CHECK(totals(real(scale_complex(i, std::complex<float>(0, 2))), -2) && totals(imag(conj(i)), -1));
  CHECK(totals(abs(make_complex(scalar(3.0F), 4)), 5) &&
        totals(angle(polar(scalar(2.0F), scalar(1.0F))), 1));
}

void use_arithmetic() {
  Tensor n = scalar(7);
  CHECK(totals((n + 1) * 2 - n / 2 + n % 4 + -n, 9) && totals(floor_divide(-n, 2), -4));
  CHECK(totals((n & 3) + (n | 8) + (n ^ 1) + ~n, 16));
  CHECK(totals((n == 7) & (n != 6) & (n < 8) & (n <= 7) & (n > 6) & (n >= 7) & !(n > 7), 1));
  CHECK(totals(logical_xor(logical_and(n, n), logical_not(logical_or(n, n))), 1));
  ((((n += 1) -= 2) *= 3) /= 2) %= 5;
  CHECK(totals(n, 4) &&
        totals(pow(n, 2) + square(n) + sign(n) + maximum(n, 5) + minimum(n, 5), 42));

  const Tensor x = scalar(2.5F);
  CHECK(totals(floor(x) + ceil(x) + trunc(x) + round(x) + clip(x, 0, 1) + reciprocal(x), 10.4));
  CHECK(totals(where(isnan(x) | isinf(x), 0, x), 2.5) && totals(isfinite(x) & isclose(x, x), 1));
  CHECK(totals(hypot(scalar(3.0F), 4), 5) && totals(atan2(x, x), std::atan(1.0)));
  CHECK(totals(logaddexp(x, x), 2.5 + std::log(2.0)) && totals(acosh(x), std::acosh(2.5)));
}

// Each can be passed by name.
void use_functions() {
  const double x = 0.5;
  const double logistic = 1 / (1 + std::exp(-x));
  const std::vector<std::pair<Tensor (*)(const Tensor&), double>> cases = {
      {exp, std::exp(x)},
      {log, std::log(x)},
      {sqrt, std::sqrt(x)},
      {rsqrt, std::sqrt(2.0)},
      {expm1, std::expm1(x)},
      {log1p, std::log1p(x)},
      {exp2, std::exp2(x)},
      {log2, -1},
      {log10, std::log10(x)},
      {erf, std::erf(x)},
      {sin, std::sin(x)},
      {cos, std::cos(x)},
      {tan, std::tan(x)},
      {asin, std::asin(x)},
      {acos, std::acos(x)},
      {atan, std::atan(x)},
      {sinh, std::sinh(x)},
      {cosh, std::cosh(x)},
      {tanh, std::tanh(x)},
      {asinh, std::asinh(x)},
      {atanh, std::atanh(x)},
      {relu, x},
      {leaky_relu, x},
      {elu, x},
      {selu, 1.050701 * x},
      {sigmoid, logistic},
      {log_sigmoid, std::log(logistic)},
      {silu, x * logistic},
      {softplus, std::log1p(std::exp(x))},
      {mish, x * std::tanh(std::log1p(std::exp(x)))},
      {hardsigmoid, 3.5 / 6},
      {hardswish, x * 3.5 / 6},
      {gelu, 0.345731},
      {gelu_tanh, 0.345714},
      {softmax, 1},
      {log_softmax, 0}};
  for (const auto& [function, expected] : cases) CHECK(totals(function(full({1}, x)), expected));
  CHECK(totals(leaky_relu(scalar(-1.0F), 0.2), -0.2) &&
        totals(elu(scalar(-1.0F), 2), 2 * std::expm1(-1.0)));
}

void use_reductions(const Tensor& m) {
  CHECK(totals(sum(m), 21) && totals(prod(m), 720) && totals(max(m), 6) && totals(min(m), 1));
  CHECK(is_shaped(sum(m, 0, true), {1, 3}) && totals(prod(m, 1), 126));
  CHECK(totals(max(m, 1) - min(m, 1), 4) && totals(mean(m), 3.5) && totals(mean(m, 1), 7));
  CHECK(totals(any(m > 5), 1) && totals(all(m > 5), 0) && totals(any(m > 2, 1) & all(m > 2, 1), 1));
  CHECK(totals(var(m), 17.5 / 6) && totals(var(m, 0), 6.75) && totals(var(m, {.ddof = 1}), 3.5));
  CHECK(totals(var(m, 1, VarianceOptions{.ddof = 1, .keepdims = true}), 2));
  CHECK(totals(square(stddev(m)), 17.5 / 6) && totals(stddev(m, 0), 4.5));
  CHECK(totals(stddev(m, 1, {.ddof = 1}), 2) && totals(square(stddev(m, {.ddof = 1})), 3.5));
  CHECK(totals(square(norm(m)), 91) && totals(square(norm(m, 0)), 91) &&
        totals(norm(m, {.order = 1}), 21));
  CHECK(totals(norm(m, 0, NormOptions{.order = 1, .keepdims = true}), 21));
  CHECK(totals(var(m, {0}), 6.75) && totals(stddev(m, {0}), 4.5) && is_shaped(norm(m, {1}), {2}));
  CHECK(is_shaped(var(m, {.keepdims = true}), {1, 1}) && is_shaped(var(m, {0, 1}, true), {1, 1}));
  CHECK(is_shaped(stddev(m, 0, {.keepdims = true}), {1, 3}) && totals(norm(m, {.order = 1.0}), 21));
  CHECK(totals(exp(logsumexp(log(m))), 21) && totals(exp(logsumexp(log(m), 0)), 21));
  CHECK(totals(cumsum(m), 56) && totals(cumsum(m, 0), 27) && totals(cumprod(m), 873) &&
        totals(cumprod(m, 0), 38));
  CHECK(totals(argmax(m), 5) && totals(argmax(m, 1), 4) && totals(argmin(-m), 5) &&
        totals(argmin(-m, 0), 3));
  const TopK top = topk(m, 1);
  CHECK(totals(top.values, 9) && totals(top.indices, 4) && totals(sort(m, 0, true)[0], 15) &&
        totals(argsort(m)[0], 3));
  CHECK(totals(softmax(m, 0), 3) && totals(exp(log_softmax(m, 0)), 3) && totals(layer_norm(m), 0));
}

void use_arrangement(const Tensor& m) {
  for (const Tensor& t : {reshape(m, {3, -1}), transpose(m), transpose(m, {1, 0}),
                          swapaxes(m, 0, 1), moveaxis(m, 0, 1), transpose_last(m)})
    CHECK(is_shaped(t, {3, 2}));
  for (const Tensor& t : {squeeze(expand_dims(m, 0)), squeeze(expand_dims(m, 0), 0), contiguous(m),
                          stop_gradient(m), broadcast_to(m[0], {2, 3}), stack(unstack(m)),
                          concat(split(m, 2)), concat(split(m, {1})), dropout(m, 0.5)})
    CHECK(is_shaped(t, {2, 3}));
  CHECK(totals(flatten(m)[4], 5) && totals(slice(m, 1, 0, {}, 2), 14) &&
        totals(select(m, 1, -1), 9));
  CHECK(totals(flip(m)[0][0], 6) && totals(flip(m, 0)[0][0], 4) && totals(roll(m, 1)[0][0], 6) &&
        totals(roll(m, 1, 1)[0][0], 3));
  CHECK(totals(tile(m, {2}), 42) && totals(repeat(m, 2, 0)[1], 6));
  const std::vector<PadWidth> widths = {{.before = 2, .after = 0}};
  CHECK(totals(pad(m[0], widths, 5), 16) && totals(pad(m[0], widths, PadMode::kEdge), 8));
  CHECK(totals(pad(m[0], widths, PadMode::kReflect)[0], 3) &&
        totals(pad(m[0], widths, PadMode::kSymmetric)[0], 2));
  CHECK(totals(pad(m[0], widths, PadMode::kWrap)[1], 3));
  CHECK(totals(tril(m), 10) && totals(triu(m), 17) && totals(diagonal(m), 6) &&
        totals(diag(m, 1), 8));

  const Tensor one = tensor({1});
  CHECK(totals(take(m, one), 2) && totals(take(m, one, 0), 15) &&
        totals(take_along_axis(m, tensor<int>({{1}}), 1), 7));
  CHECK(totals(scatter(m, one, 0, 0), 6) && totals(scatter_add(m, one, 1, 0), 24) &&
        totals(one_hot(one, 3)[0][1], 1));
  CHECK(totals(dynamic_update_slice(m, dynamic_slice(m, 0, one[0], 1), 0, scalar(0)), 30));
}

void use_products(const Tensor& m) {
  const Tensor t = transpose(m);
  for (const Tensor& product :
       {matmul(m, t), linear(m, m), dot(m, t), tensordot(m, t, 1), tensordot(m, m, 1, 1),
        einsum("ij,kj", m, m), einsum("ij,kj", {m, m})})
    CHECK(totals(product, 155));
  CHECK(totals(outer(m, m), 441));
  const AttentionOptions attention{.mask = ones({2, 2}, DType::kBool),
                                   .is_causal = true,
                                   .scale = 0,
                                   .dropout = 0,
                                   .length = scalar(2),
                                   .offset = scalar(0)};
  CHECK(totals(scaled_dot_product_attention(m, m, m, attention), 16.5));

  const Tensor image = ones({1, 4, 4});
  const ConvOptions plain{.stride = 2, .padding = 0, .dilation = 1, .groups = 1};
  CHECK(totals(conv1d(image[0], ones({1, 4, 2}), {}, plain), 16) &&
        totals(conv2d(image, ones({1, 1, 2, 2}), {}, plain), 16));
  const ConvTransposeOptions back{
      .stride = 2, .padding = 0, .output_padding = 1, .dilation = 1, .groups = 1};
  CHECK(totals(conv_transpose1d(image[0], ones({4, 1, 2}), {}, back), 32));
  CHECK(totals(conv_transpose2d(image, ones({1, 1, 2, 2}), {}, back), 64));
  const MaxPoolOptions most{.stride = 1, .padding = 0, .dilation = 2};
  CHECK(totals(max_pool1d(image, 2, most), 8) && totals(max_pool2d(image, 2, most), 4));
  const AvgPoolOptions average{.stride = 2, .padding = 1, .count_include_pad = false};
  CHECK(totals(avg_pool1d(image, 2, average), 12) && totals(avg_pool2d(image, 2, average), 9));
}

void use_resampling_and_segments() {
  const Tensor image = ones({1, 1, 2, 2});
  CHECK(totals(interpolate(image, {.scale_factor = 2, .mode = Interpolation::kBilinear}), 16) &&
        totals(interpolate(image, {.size = 3}), 9) &&
        totals(grid_sample(image, zeros({1, 1, 1, 2})), 1));
  CHECK(totals(conv3d(image, ones({1, 1, 1, 1, 1}),
                      {.padding = "same", .padding_mode = PadMode::kEdge}),
               4) &&
        totals(max_pool2d(image, 3, {.ceil_mode = true}), 1));
  const Tensor x = tensor<float>({3, 4});
  const Tensor ids = tensor({0, 0});
  CHECK(totals(segment_sum(x, ids, 2) + segment_mean(x, ids, 2) + segment_max(x, ids, 2), 14.5) &&
        totals(segment_softmax(x, ids, 2), 1));
  CHECK(totals(normalize(x, {.axis = -1}), 1.4) && totals(cosine_similarity(x, x, 0), 1) &&
        totals(rms_norm(ones({2})), 2));
  CHECK(totals(clip(x, 4, {}) + clip(x, {}, 3), 14) && totals(lerp(x, 3 * x, 0.5), 14) &&
        totals(nan_to_num(log(-x)), 0) && totals(relu6(2 * x), 12));
  CHECK(chunk(x, 2).size() == 2 && shape_of<2>(meshgrid({x, x})[0])[1] == 2 &&
        totals(pad_sequence({x, ones({1})}), 8));
  CHECK(totals(bernoulli(ones({2})), 2) && totals(multinomial(x, 2), 1));
}

}  // namespace

void use_op_names() {
  use_resampling_and_segments();
  const Tensor m = tensor<float>({{1, 2, 3}, {4, 5, 6}});
  use_creation();
  use_arithmetic();
  use_functions();
  use_reductions(m);
  use_arrangement(m);
  use_products(m);
}

}  // namespace reel::api
