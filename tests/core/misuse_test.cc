// Each misuse is an error that names the op and the offending values.

#include "tests/support.h"

namespace reel {
namespace {

const Tensor kMatrix = ones({2, 3});

TEST(Misuse, OfAnAxis) {
  const Tensor& x = kMatrix;
  const Tensor i = ints({0});
  const std::vector<std::pair<std::string, std::function<void()>>> calls = {
      {"prod", [&] { prod(x, 5); }},
      {"mean", [&] { mean(x, 5); }},
      {"var", [&] { var(x, 5); }},
      {"stddev", [&] { stddev(x, 5); }},
      {"norm", [&] { norm(x, 5); }},
      {"any", [&] { any(x, 5); }},
      {"all", [&] { all(x, 5); }},
      {"logsumexp", [&] { logsumexp(x, 5); }},
      {"argmin", [&] { argmin(x, 5); }},
      {"cumsum", [&] { cumsum(x, 5); }},
      {"cumprod", [&] { cumprod(x, 5); }},
      {"sort", [&] { sort(x, 5); }},
      {"argsort", [&] { argsort(x, 5); }},
      {"topk", [&] { topk(x, 1, 5); }},
      {"flip", [&] { flip(x, 5); }},
      {"roll", [&] { roll(x, 1, 5); }},
      {"split", [&] { split(x, 1, 5); }},
      {"select", [&] { select(x, 5, 0); }},
      {"unstack", [&] { unstack(x, 5); }},
      {"repeat", [&] { repeat(x, 1, 5); }},
      {"moveaxis", [&] { moveaxis(x, 5, 0); }},
      {"diagonal", [&] { diagonal(x, 0, 0, 5); }},
      {"take", [&] { take(x, i, 5); }},
      {"scatter", [&] { scatter(x, i, 0, 5); }},
      {"scatter_add", [&] { scatter_add(x, i, 0, 5); }},
      {"tensordot", [&] { tensordot(x, x, 0, 5); }},
      {"log_softmax", [&] { log_softmax(x, 5); }}};
  for (const auto& [name, call] : calls) EXPECT_ERROR(call(), kShape, name + ":", "axis 5");
}

TEST(Misuse, OfADType) {
  const std::vector<std::pair<std::string, Tensor (*)(const Tensor&)>> functions = {
      {"tan", tan},   {"asinh", asinh}, {"log2", log2}, {"rsqrt", rsqrt}, {"softplus", softplus},
      {"silu", silu}, {"angle", angle}, {"var", var},   {"norm", norm},   {"logsumexp", logsumexp}};
  for (const auto& [name, f] : functions)
    EXPECT_ERROR(f(ints({1})), kDTypeMismatch, name + ":", "i32");
  const Tensor other = ones({2, 3}, DType::kF64);
  EXPECT_ERROR(kMatrix | kMatrix, kDTypeMismatch, "bitwise_or", "f32");
  EXPECT_ERROR(clip(kMatrix, other, 1), kDTypeMismatch, "clip", "f32", "f64");
  EXPECT_ERROR(outer(kMatrix, other), kDTypeMismatch, "outer", "f32", "f64");
  EXPECT_ERROR(einsum("ij,ij", kMatrix, other), kDTypeMismatch, "einsum", "f32", "f64");
  EXPECT_ERROR(scatter(kMatrix, ints({0, 1}), other, 0), kDTypeMismatch, "scatter", "f32", "f64");
  EXPECT_ERROR(cast(kMatrix, DType::kF16) + kMatrix, kDTypeMismatch, "add", "f16", "f32");
  EXPECT_ERROR(pad(ints({1}), {{1, 1}}, 0.5), kInvalidArgument, "pad", "0.5");
}

TEST(Misuse, OfAShape) {
  const Tensor& x = kMatrix;
  EXPECT_ERROR(logaddexp(x, ones({2})), kNotBroadcastable, "logaddexp", "[2,3]", "[2]");
  EXPECT_ERROR(split(x, 2, 1), kShape, "split", "[2,3]", "2 equal parts");
  EXPECT_ERROR(x[2], kIndex, "index 2", "[2,3]");
  EXPECT_ERROR(slice(x, 0, 0, 1, 0), kInvalidArgument, "slice", "step is 0");
  EXPECT_ERROR(pad(x, {{1, 1}, {1, 1}, {1, 1}}), kShape, "pad", "3 widths", "[2,3]");
  EXPECT_ERROR(pad(x, {{-1, 1}}), kInvalidArgument, "pad", "-1");
  EXPECT_ERROR(tile(x, {-2}), kInvalidArgument, "tile", "-2");
  EXPECT_ERROR(tril(ones({3})), kShape, "tril", "[3]");
  EXPECT_ERROR(diag(ones({1, 2, 3})), kShape, "diag", "[1,2,3]");
  EXPECT_ERROR(eye(-1), kShape, "eye", "-1");
  EXPECT_ERROR(linspace(0, 1, -1), kInvalidArgument, "linspace", "-1");
  EXPECT_ERROR(scatter(x, ints({0}), ones({2}), 0), kNotBroadcastable, "scatter", "[2]", "[2,3]");
  EXPECT_ERROR(dot(x, x), kShape, "dot", "[2,3]");
  EXPECT_ERROR(tensordot(x, x, 1), kShape, "tensordot", "[2,3]");
}

TEST(Misuse, OfAnEinsumString) {
  const Tensor& x = kMatrix;
  EXPECT_ERROR(einsum("ij,jk", x), kInvalidArgument, "einsum", "\"ij,jk\"", "2 operands");
  EXPECT_ERROR(einsum(std::string(64, ','), std::vector(65, ones({}))), kInvalidArgument,
               "65 operands");
  EXPECT_ERROR(einsum("ijk", x), kShape, "3 letters", "[2,3]");
  EXPECT_ERROR(einsum("ij,jk", x, x), kShape, "'j'", "extent 2", "3");
  EXPECT_ERROR(einsum("ii", x), kShape, "'i'", "[2,3]");
  EXPECT_ERROR(einsum("ij->k", x), kInvalidArgument, "'k'");
  EXPECT_ERROR(einsum("ij->ii", x), kInvalidArgument, "'i' twice");
  EXPECT_ERROR(einsum("i1", x), kInvalidArgument, "at \"1\"");
  EXPECT_ERROR(einsum("..j", x), kInvalidArgument, "at \"..j\"");
  EXPECT_ERROR(einsum("...j->j", x), kInvalidArgument, "needs \"...\"");
  EXPECT_ERROR(einsum("ij->i->j", x), kInvalidArgument, "->j");
}

TEST(Misuse, OfANetworkOp) {
  const Tensor image = ones({1, 4, 5, 5});
  const Tensor weight = ones({2, 4, 3, 3});
  EXPECT_ERROR(conv2d(kMatrix, weight), kShape, "conv2d", "[2,3]");
  EXPECT_ERROR(conv2d(image, weight, {}, {.groups = 2}), kShape, "conv2d", "2 groups", "[2,4,3,3]");
  EXPECT_ERROR(conv2d(image, weight, ones({3})), kShape, "conv2d", "bias", "[3]");
  EXPECT_ERROR(conv2d(image, weight, {}, {.stride = 0}), kInvalidArgument, "conv2d", "stride");
  EXPECT_ERROR(conv2d(image, weight, {}, {.dilation = 3}), kShape, "conv2d", "[5,5]");
  EXPECT_ERROR(conv_transpose2d(image, ones({4, 1, 3, 3}), {}, {.output_padding = 1}),
               kInvalidArgument, "conv_transpose2d", "output padding");
  EXPECT_ERROR(max_pool2d(image, 6), kShape, "max_pool2d", "[6,6]", "[5,5]");
  EXPECT_ERROR(avg_pool2d(image, 2, {.padding = 2}), kInvalidArgument, "avg_pool2d", "padding");
  EXPECT_ERROR(scaled_dot_product_attention(kMatrix, ones({2, 4}), kMatrix), kShape, "attention",
               "[2,4]");
  EXPECT_ERROR(scaled_dot_product_attention(kMatrix, kMatrix, kMatrix, {.mask = ones({3})}),
               kNotBroadcastable, "attention", "[3]", "[2,2]");
}

}  // namespace
}  // namespace reel
