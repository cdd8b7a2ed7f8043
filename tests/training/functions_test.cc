// The ops that have many settings, against PyTorch's values and gradients and at their edges.

#include <cmath>
#include <set>

#include "tests/training/golden.h"

namespace reel {
namespace {

using enum Interpolation;
using Cases = std::map<std::string, std::function<Tensors(const Tensors&)>>;

#define CASE(name, ...) {#name, [](const Tensors& x) { return Tensors{__VA_ARGS__}; }}

Tensor ctc(const Tensors& x, const CTCOptions& options) {
  return ctc_loss(log_softmax(x[0]), x[1], x[2], x[3], options);
}

Cases all_cases() {
  Cases cases = {
      CASE(Chunk, chunk(x[0], 4, 1)),
      CASE(ClipBelow, clip(x[0], 0.1, {})),
      CASE(ClipAbove, clip(x[0], std::nullopt, x[1])),
      CASE(CosineSimilarity, cosine_similarity(x[0], x[1])),
      CASE(CosineOfTinyVectors, cosine_similarity(x[0], x[1], 0)),
      CASE(Lerp, lerp(x[0], x[1], x[2])),
      CASE(LerpByANumber, lerp(x[0], x[1], 0.75)),
      CASE(Meshgrid, meshgrid(x)),
      CASE(MeshgridXY, meshgrid(x, Indexing::kXY)),
      CASE(NanToNum, nan_to_num(x[0], {.nan = 2, .posinf = 3, .neginf = -4})),
      CASE(Normalize, normalize(x[0])),
      CASE(NormalizeOptions, normalize(x[0], {.axis = 0, .order = 1, .epsilon = 2})),
      CASE(PadSequence, pad_sequence(x, {.value = 7})),
      CASE(Relu6, relu6(x[0])),
      CASE(RmsNorm, rms_norm(x[0], x[1], 0.1)),
      CASE(SegmentSum, segment_sum(x[0], x[1], 5)),
      CASE(SegmentMean, segment_mean(x[0], x[1], 5)),
      CASE(SegmentMax, segment_max(x[0], x[1], 5)),
      CASE(SegmentMaxOfTies, segment_max(x[0], x[1], 5)),
      CASE(SegmentSoftmax, segment_softmax(x[0], x[1], 5)),
      CASE(Nearest, interpolate(x[0], {.size = {7, 3}})),
      CASE(NearestByFactors, interpolate(x[0], {.scale_factor = {1.7, 2}})),
      CASE(NearestExact, interpolate(x[0], {.size = {7, 3}, .mode = kNearestExact})),
      CASE(Linear, interpolate(x[0], {.scale_factor = 2.5, .mode = kLinear})),
      CASE(Bilinear, interpolate(x[0], {.size = {3, 9}, .mode = kBilinear})),
      CASE(BilinearAligned,
           interpolate(x[0], {.size = {1, 9}, .mode = kBilinear, .align_corners = true})),
      CASE(Bicubic, interpolate(x[0], {.scale_factor = 1.5, .mode = kBicubic})),
      CASE(BicubicAligned, interpolate(x[0], {.size = 6, .mode = kBicubic, .align_corners = true})),
      CASE(Trilinear, interpolate(x[0], {.size = {4, 3, 5}, .mode = kTrilinear})),
      CASE(GridOfAVolume, grid_sample(x[0], x[1])),
      CASE(MaxPoolCeil, max_pool2d(x[0], 3, {.stride = 2, .padding = 1, .ceil_mode = true})),
      CASE(MaxPoolCeilDilated,
           max_pool1d(x[0], 2, {.stride = 3, .dilation = 2, .ceil_mode = true})),
      CASE(MaxPoolCeilInThePadding,
           max_pool1d(x[0], 2, {.stride = 2, .padding = 1, .ceil_mode = true})),
      CASE(AvgPoolCeil, avg_pool2d(x[0], 3, {.stride = 2, .padding = 1, .ceil_mode = true})),
      CASE(AvgPoolCeilWithoutPadding,
           avg_pool2d(x[0], 3,
                      {.stride = 2, .padding = 1, .count_include_pad = false, .ceil_mode = true})),
      CASE(Ctc, ctc(x, {})),
      CASE(CtcSum, ctc_loss(swapaxes(log_softmax(x[0]), 0, 1), x[1], x[2], x[3],
                            {.batch_first = true, .reduction = Reduction::kSum})),
      CASE(CtcWithAnotherBlank, ctc(x, {.blank = 4, .reduction = Reduction::kNone})),
      CASE(CtcZeroInfinity, ctc(x, {.zero_infinity = true})),
  };
  for (int number = 0; number < 18; ++number) {
    const int mode = number / 6;
    const int padding = number / 2 % 3;
    const GridSampleOptions options{std::array{kNearest, kLinear, kCubic}[mode],
                                    static_cast<GridPadding>(padding), number % 2 == 1};
    cases["Grid" + std::to_string(mode) + std::to_string(padding) + std::to_string(number % 2)] =
        [=](const Tensors& x) { return Tensors{grid_sample(x[0], x[1], options)}; };
  }
  return cases;
}

class Functions : public BothModes {};
RUN_IN_BOTH_MODES(Functions);

TEST_P(Functions, GivePyTorchsValuesAndGradients) {
  const TensorMap all = load_tensors("tests/golden/functions.safetensors");
  std::set<std::string> recorded;
  for (const auto& [name, value] : all) recorded.insert(name.substr(0, name.find('/')));
  const Cases cases = all_cases();
  ASSERT_EQ(recorded.size(), cases.size());
  for (const auto& [name, function] : cases) {
    SCOPED_TRACE(name);
    expect_as_recorded(under(all, name + '/'), function, {}, compiled());
  }
}

TEST_P(Functions, SegmentsKeepNanToThemselvesAndRefuseABadId) {
  const auto peaks =
      in_mode([](const Tensor& x, const Tensor& ids) { return segment_max(x, ids, 4); });
  EXPECT_TRUE(
      near(peaks(floats({kNan, 1, -kInf, -2, 5}), ints({0, 0, 1, 3, 0})), {kNan, -kInf, 0, -2}));
  // Long enough for Vulkan to combine blocks of one segment first.
  EXPECT_TRUE(near(peaks(-arange(3000.0) - 1, arange(3000) / 1000), {-1, -1001, -2001, 0}));
  EXPECT_ERROR(values(peaks(floats({1}), ints({-1}))), kIndex, "negative");
  EXPECT_ERROR(values(peaks(floats({1}), ints({4}))), kIndex, "index 4");
  EXPECT_ERROR(peaks(floats({1, 2}), ints({0})), kShape, "segment_max", "[1]", "[2]");
  EXPECT_TRUE(near(peaks(zeros({0}), zeros({0}, DType::kI32)), {0, 0, 0, 0}));
}

TEST_P(Functions, NanToNumGivesEachDtypesExtremes) {
  const auto tidy = in_mode([](const Tensor& x) { return nan_to_num(x); });
  const Tensor odd = floats({kNan, kInf, -kInf, 2});
  constexpr double kLargest = std::numeric_limits<float>::max();
  EXPECT_TRUE(near(tidy(odd), {0, kLargest, -kLargest, 2}));
  EXPECT_TRUE(near(tidy(cast(odd, DType::kF16)), {0, 65504, -65504, 2}));
}

TEST_P(Functions, CtcIgnoresItsPaddingAndRefusesWhatIsNoLabel) {
  const auto loss = in_mode([](const Tensor& frames, const Tensor& targets, const Tensor& time) {
    return ctc_loss(frames, expand_dims(targets, 0), time, ints({1}));
  });
  // Three of the four paths over two frames spell the label.
  const Tensor even = concat({full({2, 1, 2}, std::log(0.5)), full({1, 1, 2}, kNan)});
  EXPECT_TRUE(near(loss(even, ints({1, -100}), ints({2})), {-std::log(0.75)}, 1e-6));
  EXPECT_TRUE(near(loss(even, ints({1, -100}), ints({0})), {kInf}));
  EXPECT_ERROR(values(loss(even, ints({-1, 0}), ints({2}))), kIndex, "negative");
  EXPECT_ERROR(values(loss(even, ints({2, 0}), ints({2}))), kIndex, "index 2");
  EXPECT_ERROR(values(loss(even, ints({1, 0}), ints({4}))), kIndex, "index 4");
}

// The share of the draws that each class has.
Tensor shares(const Tensor& draws, std::int64_t classes) {
  return mean(one_hot(draws, classes), 0);
}

TEST_P(Functions, DrawsFollowTheirWeights) {
  constexpr std::int64_t kDraws = 20'000;
  constexpr double kFourErrors = 0.015;
  manual_seed(1);
  const Tensor weights = floats({0, 2, 0, 6, 1, 1, 0});
  const Tensor many =
      in_mode([](const Tensor& w) { return multinomial(w, kDraws, true); })(weights);
  EXPECT_TRUE(near(shares(many, 7), {0, 0.2, 0, 0.6, 0.1, 0.1, 0}, kFourErrors));
  EXPECT_TRUE(all(take(weights, many) > 0).item<bool>());

  const Tensor pairs = in_mode([](const Tensor& w) { return multinomial(w, 2); })(
      broadcast_to(floats({1, 0, 1, 2}), {kDraws, 4}));
  EXPECT_TRUE(near(shares(select(pairs, 1, 0), 4), {0.25, 0, 0.25, 0.5}, kFourErrors));
  EXPECT_TRUE(near(shares(select(pairs, 1, 1), 4), {1 / 3.0, 0, 1 / 3.0, 1 / 3.0}, kFourErrors));
  EXPECT_TRUE(all(select(pairs, 1, 0) != select(pairs, 1, 1)).item<bool>());

  const Tensor flags = in_mode([](const Tensor& p) { return bernoulli(p); })(
      broadcast_to(floats({0, 0.3, 1}), {kDraws, 3}));
  EXPECT_TRUE(near(mean(flags, 0), {0, 0.3, 1}, kFourErrors));
  EXPECT_TRUE(near(stack({max(select(flags, 1, 0)), min(select(flags, 1, 2))}), {0, 1}));
}

TEST_P(Functions, DrawsRefuseWhatIsNoDistribution) {
  const auto two =
      in_mode([](const Tensor& w, bool replaces) { return multinomial(w, 2, replaces); });
  EXPECT_ERROR(values(two(floats({1, 0}), false)), kIndex, "multinomial", "too few");
  for (const float bad : {-1.0F, kNan, kInf})
    EXPECT_ERROR(values(two(floats({1, 1, bad}), true)), kIndex, "multinomial");
  EXPECT_ERROR(values(two(floats({0, 0}), true)), kIndex, "multinomial");
  EXPECT_ERROR(two(floats({1}), false), kShape, "2 classes without");
  for (const float bad : {-0.1F, 1.1F, kNan})
    EXPECT_ERROR(values(bernoulli(floats({bad}))), kIndex, "bernoulli");
}

TEST(Spellings, OfPyTorchCompile) {
  const Tensor image = ones({2, 1, 3, 4});
  const Tensor kernel = ones({1, 1, 3, 3});
  const auto [batch, channels, height, width] = shape_of<4>(conv2d(image, kernel, {.padding = 1}));
  EXPECT_EQ(Shape({batch, channels, height, width}), image.shape());
  EXPECT_EQ(conv2d(image, kernel, {}).shape(), Shape({2, 1, 1, 2}));
  EXPECT_EQ(conv2d(image, kernel, {.padding = "valid"}).shape(), Shape({2, 1, 1, 2}));
  EXPECT_ERROR(shape_of<3>(image), kShape, "[2,1,3,4]", "3 axes");
  EXPECT_ERROR(conv2d(image, kernel, {.padding = "full"}), kInvalidArgument, "\"full\"");
  EXPECT_ERROR(conv2d(image, kernel, {.stride = 2, .padding = "same"}), kInvalidArgument, "stride");
  EXPECT_ERROR(interpolate(image, {}), kInvalidArgument, "size or a scale_factor");
  EXPECT_ERROR(interpolate(image, {.scale_factor = 0.1}), kInvalidArgument, "[3,4]");
  EXPECT_ERROR(grid_sample(image, ones({2, 1, 1, 3})), kShape, "[2,1,1,3]");
}

}  // namespace
}  // namespace reel
