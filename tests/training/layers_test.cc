// Every layer, against PyTorch's and at its edges.

#include <cmath>
#include <sstream>

#include "tests/training/golden.h"

namespace reel::nn {
namespace {

struct Layer {
  template <typename Type, typename Call>
  Layer(const Type& layer, Call call)
      : module(layer), run([=](const Tensors& x) { return Tensors{call(layer, x)}; }) {}
  template <std::derived_from<Module> Type>
  Layer(const Type& layer)
      : Layer(layer, [](const Type& m, const Tensors& x) { return m(x[0]); }) {}

  Module module;
  std::function<Tensors(const Tensors&)> run;
};

template <typename Type>
Type evaluating(const Type& layer) {
  layer.eval();
  return layer;
}

Tensor padding() {
  return tensor<bool>({false, false, false, true, false, false, true, true}, {2, 4});
}

Tensors run_lstm(const LSTM& lstm, const Tensors& x) {
  const auto [output, state] = x.size() > 1 ? lstm(x[0], {x[1], x[2]}) : lstm(x[0]);
  return {output, state.hidden, state.cell};
}

Tensors run_gru(const GRU& gru, const Tensors& x) {
  const auto [output, hidden] = x.size() > 1 ? gru(x[0], x[1]) : gru(x[0]);
  return {output, hidden};
}

constexpr auto kWithTwo = [](const auto& m, const Tensors& x) { return m(x[0], x[1]); };
constexpr auto kWithThree = [](const auto& m, const Tensors& x) { return m(x[0], x[1], x[2]); };

// A layer is made anew each time that it is asked for.
#define LAYER(name, ...) {#name, [] { return Layer(__VA_ARGS__); }}

const std::map<std::string, Layer (*)()> kLayers = {
    LAYER(Conv1d, Conv1d(4, 3, 3)),
    LAYER(Conv1dOptions,
          Conv1d(4, 2, 2, {.stride = 2, .padding = 1, .dilation = 2, .groups = 2, .bias = false})),
    LAYER(Conv2d, Conv2d(4, 3, {3, 2}, {.padding = {1, 0}})),
    LAYER(Conv2dOptions, Conv2d(4, 6, 2, {.stride = 2, .padding = 1, .dilation = 2, .groups = 2})),
    LAYER(ConvTranspose1d, ConvTranspose1d(4, 3, 3, {.stride = 2})),
    LAYER(ConvTranspose2d, ConvTranspose2d(4, 1, {3, 2})),
    LAYER(
        ConvTranspose2dOptions,
        ConvTranspose2d(
            4, 2, 2, {.stride = 2, .padding = 1, .output_padding = 1, .dilation = 2, .groups = 2})),
    LAYER(MaxPool1d, MaxPool1d(2)),
    LAYER(MaxPool2d, MaxPool2d(3, {.stride = 2, .padding = 1})),
    LAYER(AvgPool1d, AvgPool1d(3, {.stride = 2, .padding = 1})),
    LAYER(AvgPool2d, AvgPool2d(2)),
    LAYER(AdaptiveAvgPool2d, AdaptiveAvgPool2d({4, 2})),
    LAYER(Flatten, Flatten()),
    LAYER(BatchNorm1d, BatchNorm1d(4, {.momentum = 0.3})),
    LAYER(BatchNorm2d, BatchNorm2d(4)),
    LAYER(BatchNormEval, evaluating(BatchNorm(4, {.epsilon = 0.1}))),
    LAYER(GroupNorm, GroupNorm(2, 4)),
    LAYER(Network, evaluating(Sequential{Conv2d(4, 3, 3), BatchNorm(3), Relu(), MaxPool2d(2),
                                         Flatten(), Dropout(), Linear(6, 2)})),
    LAYER(Embedding, Embedding(5, 3)),
    LAYER(EmbeddingPadded, Embedding(5, 3, {.padding_index = 3})),
    LAYER(Linear, Linear(8, 3)),
    LAYER(LayerNorm, LayerNorm(8, {.bias = false})),
    LAYER(RMSNorm, RMSNorm(8)),
    LAYER(SelfAttention, MultiheadAttention(8, 2)),
    LAYER(CrossAttention, MultiheadAttention(8, 2, {.bias = false}),
          [](const auto& m, const Tensors& x) {
            return m(x[0], x[1], x[2], {.key_padding_mask = padding()});
          }),
    LAYER(
        MaskedAttention, MultiheadAttention(8, 2),
        [](const auto& m, const Tensors& x) { return m(x[0], {.mask = x[1], .is_causal = true}); }),
    LAYER(RotaryAttention, MultiheadAttention(8, 2, {.rotary = true, .rotary_base = 100})),
    LAYER(Transformer, evaluating(TransformerEncoderLayer(8, 2, {.feedforward = 6})),
          [](const auto& m, const Tensors& x) { return m(x[0], {.key_padding_mask = padding()}); }),
    LAYER(GptBlock, TransformerEncoderLayer(8, 2,
                                            {.feedforward = 6,
                                             .dropout = 0,
                                             .activation = gelu,
                                             .norm_first = true,
                                             .is_causal = true})),
    LAYER(LSTM, LSTM(8, 3), run_lstm),
    LAYER(LSTMDeep, LSTM(8, 3, {.layers = 2, .bidirectional = true}), run_lstm),
    LAYER(GRU, GRU(8, 3, {.bias = false}), run_gru),
    LAYER(GRUDeep, GRU(8, 3, {.layers = 2, .bidirectional = true}), run_gru),
    LAYER(Conv3d, Conv3d(4, 3, 2)),
    LAYER(Conv3dOptions,
          Conv3d(4, 6, {2, 3, 2},
                 {.stride = {2, 1, 2}, .padding = {1, 0, 1}, .dilation = {2, 1, 1}, .groups = 2})),
    LAYER(Conv3dCircular, Conv3d(4, 2, 3, {.padding = "same", .padding_mode = PadMode::kWrap})),
    LAYER(ConvSame, Conv2d(4, 2, {2, 3}, {.padding = "same", .dilation = {3, 1}})),
    LAYER(ConvReflect,
          Conv2d(4, 2, 3, {.stride = 2, .padding = 2, .padding_mode = PadMode::kReflect})),
    LAYER(ConvReplicate, Conv1d(4, 2, 4, {.padding = "same", .padding_mode = PadMode::kEdge})),
    LAYER(
        PlainNorms,
        Sequential{BatchNorm(4, {.affine = false}), GroupNorm(2, 4, {.affine = false}),
                   LayerNorm(5, {.affine = false}), RMSNorm(5, {.epsilon = 0.5, .affine = false})}),
    LAYER(Upsampling,
          evaluating(Sequential{Identity(), Upsample({.scale_factor = 2}), Relu6(), Dropout2d()})),
    LAYER(BagOfRows, EmbeddingBag(5, 3, {.padding_index = 3})),
    LAYER(BagMax, EmbeddingBag(5, 3, {.mode = BagMode::kMax}), kWithTwo),
    LAYER(BagWeighted, EmbeddingBag(5, 3, {.mode = BagMode::kSum}), kWithThree),
    LAYER(Decoder,
          TransformerDecoderLayer(8, 2, {.feedforward = 6, .dropout = 0, .is_causal = true}),
          [](const auto& m, const Tensors& x) {
            return m(x[0], x[1], {}, {.key_padding_mask = padding()});
          }),
    LAYER(DecoderNormFirst,
          TransformerDecoderLayer(8, 2, {.feedforward = 6, .dropout = 0, .norm_first = true}),
          kWithTwo),
    LAYER(GroupedAttention, MultiheadAttention(8, 4, {.bias = false, .key_value_heads = 2}),
          [](const auto& m, const Tensors& x) { return m(x[0], {.key_padding_mask = padding()}); }),
    LAYER(GraphConv, GraphConv(3, 2), kWithTwo),
    LAYER(GraphConvWeighted, GraphConv(3, 2, {.self_loops = false}), kWithThree),
};

class Layers : public BothModes {};
RUN_IN_BOTH_MODES(Layers);

TEST_P(Layers, LoadPyTorchsStateAndGiveItsOutputsGradientsAndBuffers) {
  ASSERT_EQ(golden_cases("layer/").size(), kLayers.size());
  const TensorMap all = golden("layer/");
  for (const auto& [name, make] : kLayers) {
    SCOPED_TRACE(name);
    const TensorMap record = under(all, name + '/');
    const auto [module, run] = make();
    load_state(module, under(record, "state/"));
    expect_as_recorded(record, run, module.named_parameters(), compiled());
    for (const auto& [buffer, value] : under(record, "buffer/"))
      EXPECT_TRUE(matches(state(module).at(buffer), value, 1e-6)) << buffer;
  }
}

// Draws are the same on every device, so one will do for so many of them.
class InitialValues : public testing::Test {
 protected:
  void SetUp() override { set_default_device(Device::cpu()); }
  void TearDown() override { set_default_device(previous_); }

 private:
  Device previous_ = default_device();
};

TEST_F(InitialValues, OfEveryLayerAreDistributedAsInPyTorch) {
  for (const auto& entry : kLayers) {
    SCOPED_TRACE(entry.first);
    expect_moments(golden("layer/" + entry.first + "/initial/"),
                   [&] { return state(entry.second().module); });
  }
}

TEST_F(InitialValues, OfXavierAndKaimingAreToo) {
  const Variable w(zeros({12, 3, 2}));
  expect_moments(golden("initialiser/"), [&] {
    TensorMap made;
    init::xavier_uniform(w);
    made["xavier_uniform"] = w.value();
    init::xavier_normal(w, 2);
    made["xavier_normal"] = w.value();
    init::kaiming_uniform(w);
    made["kaiming_uniform"] = w.value();
    init::kaiming_normal(w, {.negative_slope = 0.5, .fan = init::Fan::kOut});
    made["kaiming_normal"] = w.value();
    return made;
  });
}

TEST(LayerDefault, GivesEveryLayerItsDtypeAtBirth) {
  for (const auto& [name, make] : kLayers) {
    manual_seed(0);
    const Module converted = make().module;
    converted.to(DType::kBF16);
    manual_seed(0);
    const LayerDefaults outer({.dtype = DType::kBF16});
    const LayerDefaults inner({.device = default_device()});
    EXPECT_TRUE(matches(state(make().module), state(converted))) << name;
  }
  EXPECT_EQ(Linear(1, 1).weight().dtype(), DType::kF32);
}

TEST_P(Layers, Dropout2dDropsWholeChannels) {
  const Tensor y = in_mode(Dropout2d(0.75))(ones({20, 50, 2, 3}));
  EXPECT_TRUE(matches(max(y, {2, 3}), min(y, {2, 3})));
  EXPECT_TRUE(near(stack({max(y), mean(cast(y == 0, DType::kF32))}), {4, 0.75}, 0.05));
}

TEST_P(Layers, EmbeddingBagRefusesOffsetsThatAreOutOfOrder) {
  const EmbeddingBag bags(4, 2);
  const auto f = in_mode([&](const Tensor& offsets) { return bags(ints({0, 1, 2}), offsets); });
  for (const Tensor& offsets :
       {ints({1, 2, 2}), ints({0, 2, 1}), ints({0, 1, 4}), ints({0, -1, 2})})
    EXPECT_ERROR(values(f(offsets)), kIndex, "EmbeddingBag", "offsets");
}

TEST_P(Layers, TheRunningVarianceDividesByOneLess) {
  const BatchNorm norm(1);
  in_mode([&](const Tensor& x) { return norm(x); })(tensor<float>({1, 2, 3, 4}, {4, 1}));
  EXPECT_TRUE(near(concat({norm.running_mean(), norm.running_var()}), {0.25, 1.0667}, 1e-4));
}

TEST_P(Layers, AGruKeepsItsHiddenBiasWithNoInitialState) {
  const GRU gru(1, 1);
  for (const auto& [name, weight] : gru.named_parameters())
    weight.assign(name == "bias_hh_l0" ? floats({0, 0, 2}) : zeros_like(weight));
  const auto both = in_mode(
      [&](const Tensor& x) { return concat({gru(x).output, gru(x, zeros({1, 1})).output}); });
  EXPECT_TRUE(near(both(zeros({2, 1})), {0.3808, 0.5712, 0.3808, 0.5712}, 1e-4));
}

TEST_P(Layers, DropoutDrawsANewMaskEachCallAndNoneInEvalMode) {
  const Dropout layer(0.25);
  const auto f = in_mode([&](const Tensor& x) { return layer(x); });
  const Tensor x = full({4000}, 3.0);
  manual_seed(5);
  const Tensor first = f(x);
  const Tensor second = f(x);
  EXPECT_TRUE(all((first == 0) | (abs(first - 4) < 1e-6)).item<bool>());
  EXPECT_TRUE(near(mean(cast(first == 0, DType::kF32)), {0.25}, 0.03));
  EXPECT_FALSE(matches(first, second));
  manual_seed(5);
  EXPECT_TRUE(matches(layer(x), first));
  EXPECT_TRUE(matches(layer(x), second));
  layer.eval();
  EXPECT_TRUE(matches(f(x), x));
}

TEST_P(Layers, DropoutsGradientHasItsMask) {
  const Variable w(ones({50}));
  const auto [y, gradient] = in_mode([&] {
    const Tensor dropped = dropout(w, 0.5);
    return std::pair(dropped, backward(sum(dropped))[w]);
  })();
  EXPECT_TRUE(matches(gradient, y));
  EXPECT_TRUE(near(dropout(floats({1, 2}), 1), {0, 0}));
}

TEST_P(Layers, DropoutWithinALayerActsInTrainingModeOnly) {
  const Tensor x = randn({2, 4, 8});
  for (const Layer& layer : {Layer(MultiheadAttention(8, 2, {.dropout = 0.5})),
                             Layer(TransformerEncoderLayer(8, 2, {.feedforward = 4})),
                             Layer(GRU(8, 3, {.layers = 2, .dropout = 0.5}), run_gru)}) {
    const auto f = in_mode([&] { return layer.run({x})[0]; });
    EXPECT_FALSE(matches(f(), f()));
    layer.module.eval();
    EXPECT_TRUE(matches(f(), f()));
  }
}

TEST_P(Layers, LoadBalancingIsOneWhenEvenAndGrowsWhenNot) {
  const MixtureOfExperts experts(2, 1, {.width = 2, .experts = 2, .top_k = 1});
  TensorMap weights = state(experts);
  weights["router.weight"] = std::log(3) * eye(2);
  weights["router.bias"] = zeros({2});
  load_state(experts, weights);
  const auto loss = in_mode([&](const Tensor& x) { return experts.load_balancing_loss(x); });
  EXPECT_TRUE(near(loss(eye(2)), {1}, 1e-6));
  // Both rows choose the first expert, with weight 3/4.
  EXPECT_TRUE(near(loss(tensor<float>({1, 0, 1, 0}, {2, 2})), {1.5}, 1e-6));
}

TEST(Layer, ABoolAttentionMaskIsTrueWhereAQueryMayNotLook) {
  const MultiheadAttention attention(4, 2);
  const Tensor x = randn({2, 3, 4});
  const Tensor is_later = arange(3) > expand_dims(arange(3), 1);
  EXPECT_TRUE(matches(attention(x, {.mask = is_later}), attention(x, {.is_causal = true}), 1e-5));
}

TEST(Layer, PrintsItsPartsAndTheirParameterCounts) {
  std::ostringstream text;
  text << Sequential{Linear(96, 128), Relu(), Sequential{Linear(128, 2)}};
  EXPECT_EQ(text.str(),
            "Sequential             12,674 parameters\n"
            "  0: Linear(96, 128)   12,416\n"
            "  1: Relu\n"
            "  2: Sequential           258\n"
            "    0: Linear(128, 2)     258");
}

TEST(Layer, RefusesBadSizesAndInputs) {
  EXPECT_ERROR(Conv2d(3, 4, 3, {.groups = 2}), kInvalidArgument, "Conv2d", "3", "2 groups");
  EXPECT_ERROR(GroupNorm(3, 4), kInvalidArgument, "4 channels", "3 groups");
  EXPECT_ERROR(MultiheadAttention(10, 4), kInvalidArgument, "10", "4 heads");
  EXPECT_ERROR(Embedding(0, 4), kInvalidArgument, "Embedding");
  EXPECT_ERROR(Dropout(1.5), kInvalidArgument, "1.5");
  EXPECT_ERROR(BatchNorm(4)(zeros({1, 4})), kShape, "BatchNorm", "[1,4]");
  EXPECT_ERROR(BatchNorm(4)(zeros({2, 3})), kShape, "BatchNorm", "[2,3]");
  EXPECT_ERROR(LSTM(3, 2)(zeros({1, 4, 5})), kShape, "LSTM", "[1,4,5]");
  EXPECT_ERROR(GRU(3, 2)(zeros({1, 4, 3}), zeros({1, 2})), kShape, "GRU", "[1,1,2]");
  EXPECT_ERROR(values(Embedding(3, 2)(ints({3}))), kIndex, "3");
  for (const DType dtype : those_on_device({DType::kI8, DType::kI32, DType::kI64})) {
    EXPECT_ERROR(values(compile(Embedding(3, 2))(full({1}, -1, dtype))), kIndex, "Embedding",
                 "negative", "0 to 2");
  }
}

TEST(Layer, ActivationsUseTheirSettings) {
  EXPECT_TRUE(near(nn::LeakyRelu(0.2)(floats({-5, 3})), {-1, 3}, 1e-6));
  EXPECT_TRUE(near(nn::Elu(2)(floats({-1, 3})), {2 * std::expm1(-1.0), 3}, 1e-6));
}

TEST(Attention, AMaskOfThreeAxesHasAMatrixToEachExampleAndHead) {
  const MultiheadAttention attention(4, 2);
  const Tensor x = randn({2, 3, 4});
  const Tensor is_later = triu(ones({3, 3}, DType::kBool), 1);
  const Tensor none = zeros_like(is_later);
  const Tensor expected = stack({attention(x[0], {.is_causal = true}), attention(x[1])});
  EXPECT_TRUE(
      matches(attention(x, {.mask = stack({is_later, is_later, none, none})}), expected, 1e-5));
  const Tensor by_example = stack({is_later, none});
  EXPECT_TRUE(matches(attention(x, {.mask = expand_dims(by_example, 1)}), expected, 1e-5));
  EXPECT_ERROR(attention(x, {.mask = by_example}), kShape, "[2,3,3]", "[4,3,3]");
}

}  // namespace
}  // namespace reel::nn
