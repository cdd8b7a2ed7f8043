// What single operators give at the edges. ONNX's own cases cover their usual inputs.

#include <cmath>
#include <numbers>

#include "reel/graph/onnx/model.h"
#include "reel/onnx.h"
#include "tests/support.h"

namespace reel {
namespace {

using internal::onnx::AttributeMap;
using std::int64_t;

constexpr int64_t kHighest = std::numeric_limits<int64_t>::max();

Tensor longs(std::initializer_list<int64_t> list) { return tensor(list); }
Tensor halves(const Tensor& x) { return cast(x, DType::kF16); }
Tensor as_image(const Tensor& x) { return reshape(x, {1, 1, -1}); }

class OnnxOperator : public BothModes {
 protected:
  // The last output of a model of one node. Its dtype is that of the first input, unless given.
  static Tensor run(const std::string& type, const std::vector<Tensor>& inputs,
                    const AttributeMap& attributes = {}, int outputs = 1,
                    std::optional<DType> dtype = {}) {
    internal::onnx::Model model{.opset = 23, .nodes = {{.type = type, .attributes = attributes}}};
    internal::onnx::ModelNode& node = model.nodes[0];
    OnnxOptions options;
    for (const Tensor& input : inputs) {
      node.inputs.push_back("x" + std::to_string(node.inputs.size()));
      model.inputs.push_back({node.inputs.back(), input.dtype()});
      options.examples[node.inputs.back()] = input;
    }
    for (int i = 0; i < outputs; ++i) node.outputs.push_back("y" + std::to_string(i));
    model.outputs = {{node.outputs.back(), dtype.value_or(inputs[0].dtype())}};
    internal::onnx::write_model(model, temp_path("model.onnx"));

    const Graph graph = load_onnx(temp_path("model.onnx"), options);
    std::vector<Tensor> arguments;
    for (const TensorSpec& input : graph.inputs())
      arguments.push_back(options.examples.at(input.name));
    return (compiled() ? compile(graph)(arguments) : graph(arguments))[0];
  }
};

RUN_IN_BOTH_MODES(OnnxOperator);

TEST_P(OnnxOperator, TheMeanOfIntegersIsExactAndTruncated) {
  EXPECT_TRUE(near(run("ReduceMean", {ints({1'500'000'000, 1'700'000'000})}), {1.6e9}));
  EXPECT_TRUE(near(run("ReduceMean", {tensor<std::uint32_t>({4'000'000'000, 4'000'000'002})}),
                   {4'000'000'001}));
  EXPECT_EQ(run("ReduceMean", {longs({kHighest, kHighest - 3})}).item<int64_t>(), kHighest - 2);
  const Tensor rows = tensor<int>({{4, -1}, {-4, 1}, {-1, -2}, {1, 1}, {1, -2}});
  EXPECT_TRUE(near(run("ReduceMean", {rows, longs({1})}), {1, -1, -1, 1, 0}));
}

TEST_P(OnnxOperator, AQuantisedProductSaturates) {
  const auto bytes = [](const Tensor& x) { return cast(x, DType::kI8); };
  const Tensor a = tensor<int>({{81, 109, -127, 111}, {-124, 87, -128, -98}});
  const Tensor b = tensor<int>({{25, -76, 117}, {-67, -101, -128}, {-127, 0, 119}, {0, 127, 120}});
  EXPECT_TRUE(near(run("QLinearMatMul",
                       {bytes(a), floats({0.0066}), bytes(ints({-14})), bytes(b), floats({0.00705}),
                        bytes(ints({-13})), floats({0.0107}), bytes(ints({-9}))}),
                   {41, -12, -9, 1, -75, -128}));
}

TEST_P(OnnxOperator, AProductOfBytesIsExactHoweverLong) {
  const Tensor row = full({1, 1001}, 255, DType::kU8);
  const Tensor product = run("MatMulInteger", {row, transpose(row)}, {}, 1, DType::kI32);
  EXPECT_TRUE(near(product, {255.0 * 255 * 1001}));
}

TEST_P(OnnxOperator, SumsOfBytesKeepTheirDtype) {
  const Tensor bytes = tensor<std::uint8_t>({20, 10});
  EXPECT_TRUE(near(run("ReduceSum", {bytes}), {30}));
  EXPECT_TRUE(near(run("ReduceProd", {bytes}), {200}));
  EXPECT_TRUE(near(run("CumSum", {bytes, scalar(0)}), {20, 30}));
}

TEST_P(OnnxOperator, HalvesAreRoundedOnlyAtTheEnd) {
  const Tensor large = halves(floats({60000, 60000}));
  EXPECT_TRUE(near(run("Mean", {large, large}), {60000, 60000}));
  EXPECT_TRUE(near(run("Sum", {large, large, -large}), {60000, 60000}));
  EXPECT_TRUE(near(run("ReduceLogSum", {large}), {std::log(120000)}, 1e-3));
  EXPECT_TRUE(near(run("LpNormalization", {large}), {0.7071, 0.7071}, 1e-3));
  EXPECT_TRUE(near(run("ReduceSumSquare", {halves(full({8192}, 0x1p-13))}), {0x1p-13}));
  EXPECT_TRUE(near(run("MeanVarianceNormalization", {halves(floats({-60000, 60000, 60000}))},
                       {{"axes", Shape{0}}}),
                   {-1.4142, 0.7071, 0.7071}, 1e-3));
}

TEST_P(OnnxOperator, ReductionsDoNotOverflowWhereTheResultFits) {
  const Tensor huge = floats({3e38, 3e38});
  const AttributeMap pairs = {{"kernel_shape", Shape{2}}};
  EXPECT_TRUE(near(run("ReduceMean", {huge}), {3e38}, 1e-6));
  EXPECT_TRUE(near(run("Mean", {huge, huge}), {3e38, 3e38}, 1e-6));
  EXPECT_TRUE(near(run("GlobalAveragePool", {as_image(huge)}), {3e38}, 1e-6));
  EXPECT_TRUE(near(run("AveragePool", {as_image(huge)}, pairs), {3e38}, 1e-6));
  EXPECT_TRUE(near(run("ReduceLogSum", {huge}), {std::log(6e38)}, 1e-6));
  EXPECT_TRUE(near(run("ReduceLogSumExp", {huge}), {3e38}, 1e-6));
  EXPECT_TRUE(near(run("ReduceL2", {floats({3e19, 4e19})}), {5e19}, 1e-6));
}

TEST_P(OnnxOperator, NormsDoNotOverflow) {
  const Tensor huge = floats({-3e38, 3e38});
  const Tensor one = ones({1});
  const Tensor zero = zeros({1});
  EXPECT_TRUE(near(run("LpNormalization", {huge}), {-0.707107, 0.707107}, 1e-5));
  EXPECT_TRUE(near(run("LpNormalization", {huge}, {{"p", int64_t{1}}}), {-0.5, 0.5}, 1e-5));
  EXPECT_TRUE(near(run("RMSNormalization", {huge, ones({2})}), {-1, 1}, 1e-5));
  EXPECT_TRUE(near(run("LayerNormalization", {huge, ones({2})}), {-1, 1}, 1e-5));
  EXPECT_TRUE(
      near(1e20 * run("LayerNormalization", {floats({-1e20, 1e20}), ones({2})}, {}, 3), {1}, 1e-5));
  EXPECT_TRUE(near(run("InstanceNormalization", {as_image(huge), one, zero}), {-1, 1}, 1e-5));
  EXPECT_TRUE(near(run("MeanVarianceNormalization", {huge}, {{"axes", Shape{0}}}), {-1, 1}, 1e-5));
  EXPECT_TRUE(near(run("BatchNormalization", {as_image(huge), one, zero, zero, one},
                       {{"training_mode", int64_t{1}}}),
                   {-1, 1}, 1e-5));
  EXPECT_TRUE(near(run("LRN", {as_image(floats({-1e30, 1e30}))},
                       {{"size", int64_t{1}}, {"alpha", 1.0F}, {"beta", 0.5F}}),
                   {-1, 1}, 1e-5));
}

TEST_P(OnnxOperator, NormsOfAConstantAreZero) {
  const Tensor x = full({1, 1, 100}, 101325.3);
  const Tensor one = ones({1});
  const Tensor zero = zeros({1});
  for (const Tensor& y :
       {run("LayerNormalization", {x, ones({100})}), run("InstanceNormalization", {x, one, zero}),
        run("GroupNormalization", {x, one, zero}, {{"num_groups", int64_t{1}}}),
        run("MeanVarianceNormalization", {x}, {{"axes", Shape{2}}}),
        run("BatchNormalization", {x, one, zero, zero, one}, {{"training_mode", int64_t{1}}})})
    EXPECT_TRUE(matches(y, zeros_like(x)));
}

TEST_P(OnnxOperator, LossesAreSummedWide) {
  const Tensor labels = zeros({100'000}, DType::kI64);
  const Tensor logits = zeros({100'000, 2}, DType::kF16);
  EXPECT_TRUE(near(run("SoftmaxCrossEntropyLoss", {logits, labels}), {std::numbers::ln2}, 1e-3));
  EXPECT_TRUE(
      near(run("NegativeLogLikelihoodLoss", {logits - 2, labels, halves(floats({3, 1}))}), {2}));
  EXPECT_TRUE(
      near(run("NegativeLogLikelihoodLoss", {full({2, 1}, -3e38), longs({0, 0})}), {3e38}, 1e-6));
}

TEST_P(OnnxOperator, LossesIgnoreAWeightOfZeroAndRefuseANegativeLabel) {
  const Tensor logs = tensor<float>({{-kInf, 0}, {-3, -1}});
  EXPECT_TRUE(near(run("NegativeLogLikelihoodLoss", {logs, longs({0, 1}), floats({0, 1})}), {1}));
  EXPECT_ERROR(values(run("NegativeLogLikelihoodLoss", {logs, longs({1, -1})})), kIndex);
}

TEST_P(OnnxOperator, PowKeepsAllOfItsExponent) {
  const Tensor minus_ones = floats({-1, -1, -1});
  EXPECT_TRUE(
      near(run("Pow", {minus_ones, longs({16'777'217, 16'777'218, -kHighest})}), {-1, 1, -1}));
  EXPECT_TRUE(near(run("Pow", {floats({-2, 2, -2}), longs({16'777'217, 16'777'217, 3})}),
                   {-kInf, kInf, -8}));
  EXPECT_TRUE(near(run("Pow", {scalar(-1.0), longs({kHighest})}), {-1}));
  EXPECT_TRUE(near(run("Pow", {floats({-1}), tensor<double>({16'777'217})}), {-1}));
  EXPECT_TRUE(near(run("Pow", {ints({0, -1}), longs({int64_t{1} << 32, kHighest})}), {0, -1}));
}

// The expected values are ONNX Runtime's.
TEST_P(OnnxOperator, SamePaddingCropsWhereAKernelIsUnderItsStride) {
  const Tensor x = as_image(arange(8.0));
  const auto same = [](const char* rule, int64_t stride) {
    return AttributeMap{{"kernel_shape", Shape{1}}, {"strides", Shape{stride}}, {"auto_pad", rule}};
  };
  for (const char* pool : {"MaxPool", "AveragePool"}) {
    EXPECT_TRUE(near(run(pool, {x}, same("SAME_UPPER", 4)), {1, 5}));
    EXPECT_TRUE(near(run(pool, {x}, same("SAME_UPPER", 5)), {1, 6}));
    EXPECT_TRUE(near(run(pool, {x}, same("SAME_LOWER", 5)), {0, 5}));
    EXPECT_TRUE(near(run(pool, {x}, same("SAME_LOWER", 8)), {3}));
  }
  EXPECT_TRUE(near(run("Conv", {x, ones({1, 1, 1})}, same("SAME_UPPER", 4)), {1, 5}));
  EXPECT_TRUE(near(run("Conv", {x, ones({1, 1, 1})}, same("SAME_UPPER", 5)), {0, 5}));
  EXPECT_TRUE(near(run("Conv", {x, ones({1, 1, 1})}, same("SAME_LOWER", 8)), {2}));
}

TEST_P(OnnxOperator, AnEmptyAutoPadIsTheDefault) {
  const Tensor x = as_image(floats({1, 2}));
  const AttributeMap padded = {{"kernel_shape", Shape{2}}, {"pads", Shape{1, 0}}, {"auto_pad", ""}};
  EXPECT_TRUE(near(run("MaxPool", {x}, padded), {1, 2}));
  EXPECT_TRUE(near(run("Conv", {x, ones({1, 1, 2})}, padded), {1, 3}));
}

TEST_P(OnnxOperator, LayerNormBroadcastsItsScaleAndBias) {
  const Tensor x = reshape(floats({0, 200, 400, 200}), {2, 1, 2});
  const Tensor by_column = reshape(floats({2, 3}), {1, 1, 2});
  const Tensor by_example = reshape(floats({10, 20}), {2, 1, 1});
  EXPECT_TRUE(near(run("LayerNormalization", {x, by_column, by_column}), {0, 6, 4, 0}, 1e-5));
  EXPECT_TRUE(near(run("LayerNormalization", {x, by_column, by_example}), {8, 13, 22, 17}, 1e-5));
  EXPECT_TRUE(near(run("LayerNormalization", {x, by_example}), {-10, 10, 20, -20}, 1e-5));
  EXPECT_ERROR(run("LayerNormalization", {x, ones({1, 2, 2})}), kFile, "[1,2,2]", "[2,1,2]");
}

TEST_P(OnnxOperator, BatchNormOfAVectorHasOneChannel) {
  const std::vector<Tensor> inputs = {floats({1, 5}), floats({3}), floats({10}), floats({1}),
                                      floats({4})};
  EXPECT_TRUE(matches(run("BatchNormalization", inputs), floats({10, 16}), 1e-5));
  const AttributeMap training = {{"training_mode", int64_t{1}}};
  EXPECT_TRUE(matches(run("BatchNormalization", inputs, training), floats({7, 13}), 1e-5));
  EXPECT_TRUE(matches(run("BatchNormalization", inputs, training, 2), floats({1.2}), 1e-5));
}

}  // namespace
}  // namespace reel
