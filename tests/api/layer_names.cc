#include "names.h"

namespace reel::api {
namespace {

struct Custom : nn::Cloneable<Custom> {
  Custom() { describe("Mine"); }
  nn::Linear child = register_module("child", nn::Linear(2, 2, nn::LinearOptions{.bias = false}));
  Variable own = register_parameter("own", ones({2}));
  Variable tied = register_parameter("tied", child.weight());
  Variable count = register_buffer("count", scalar(0));
};

void use_modules() {
  const Custom model;
  const nn::Module& base = model;
  CHECK(base.parameters().size() == 2 && base.variables().size() == 4 &&
        printed(model).starts_with("Mine"));
  base.eval();
  base.set_trainable(false);
  CHECK(!model.child.is_training() && !model.own.trainable() && !model.child.bias());
  base.train();
  const Custom copy = model.clone();
  model.own.assign(zeros({2}));
  load_state(copy, state(model));
  base.to(DType::kF64);
  base.to(Device::cpu());
  const nn::PlaceOptions nowhere{.devices = {{Device::cpu()}}, .copies = 1, .reserve = 0};
  CHECK(nn::place_layers(base, nowhere)[0] == base.device());
  CHECK(totals(copy.own, 0) && copy.own.is<float>() && nn::clone(model).own.is<double>());

  const Variable weight(zeros({4, 2}));
  nn::init::xavier_uniform(weight, 1);
  nn::init::xavier_normal(weight, 1);
  nn::init::kaiming_uniform(
      weight, nn::init::KaimingOptions{.negative_slope = 1, .fan = nn::init::Fan::kIn});
  nn::init::kaiming_normal(weight, {.fan = nn::init::Fan::kOut});
  CHECK(totals(weight != 0, 8) && is_shaped(nn::Linear(weight)(ones({2})), {4}));
}

void use_plain_layers() {
  const Tensor x = ones({3, 4});
  const nn::Sequential chain{nn::Relu(),         nn::Gelu(),       nn::Sigmoid(),
                             nn::Silu(),         nn::Tanh(),       nn::Elu(1),
                             nn::LeakyRelu(0.2), nn::Dropout(0.5), nn::Flatten(0, 1)};
  CHECK(is_shaped(chain(x), {12}) &&
        totals(nn::Sequential(std::vector<nn::Sequential::Layer>{square, nn::LeakyRelu()})(x), 12));
  const nn::Embedding table(3, 4, nn::EmbeddingOptions{.padding_index = 0});
  CHECK(totals(abs(table(scalar(0))), 0) && is_shaped(table.weight(), {3, 4}));

  const nn::LayerNorm layer(4, nn::LayerNormOptions{.epsilon = 1e-3, .bias = false});
  CHECK(totals(layer(x), 0) && totals(layer.weight(), 4) && !layer.bias());
  const nn::RMSNorm rms(4, nn::RMSNormOptions{.epsilon = 3});
  CHECK(totals(rms(x), 6) && totals(rms.weight(), 4));
  const nn::GroupNorm group(2, 4, nn::GroupNormOptions{.epsilon = 1e-3});
  CHECK(totals(group(x), 0) && totals(group.weight() - group.bias(), 4));
  static_assert(std::same_as<nn::BatchNorm1d, nn::BatchNorm2d>);
  const nn::BatchNorm batch(4, nn::BatchNormOptions{.epsilon = 1e-3, .momentum = 0.25});
  CHECK(totals(batch(x), 0) && totals(batch.weight() - batch.bias(), 4));
  CHECK(totals(batch.running_mean(), 1) && totals(batch.running_var(), 3));

  const nn::MixtureOfExperts experts(
      4, 2, nn::MixtureOfExpertsOptions{.width = 4, .depth = 1, .experts = 2, .top_k = 2});
  CHECK(is_shaped(experts(x), {3, 2}) && totals(experts.route(x), 3) &&
        totals(experts.load_balancing_loss(x), 1));
}

void use_image_layers() {
  const Tensor image = ones({2, 4, 4});
  const nn::ConvLayerOptions plain{
      .stride = 2, .padding = 0, .dilation = 1, .groups = 2, .bias = false};
  const nn::Conv2d convolution(2, 2, 2, plain);
  CHECK(is_shaped(convolution(image), {2, 2, 2}) &&
        is_shaped(convolution.clone().weight(), {2, 1, 2, 2}) && !convolution.bias());
  CHECK(is_shaped(nn::Conv1d(4, 2, 2, plain)(image), {2, 2, 2}));
  const nn::ConvTransposeLayerOptions back{
      .stride = 2, .padding = 0, .output_padding = 1, .dilation = 1, .groups = 1, .bias = true};
  CHECK(is_shaped(nn::ConvTranspose1d(4, 1, 2, back)(image), {2, 1, 9}) &&
        is_shaped(nn::ConvTranspose2d(2, 1, 2, back)(image), {1, 9, 9}));
  CHECK(totals(nn::MaxPool1d(2)(image), 16) && totals(nn::MaxPool2d(2, {.stride = 1})(image), 18));
  CHECK(totals(nn::AvgPool1d(2)(image), 16) && totals(nn::AvgPool2d(2)(image), 8) &&
        totals(nn::AdaptiveAvgPool2d(3)(image), 18));
}

void use_sequence_layers() {
  const Tensor x = ones({1, 3, 4});
  CHECK(totals(
      square(nn::rotate_by_position(x, nn::RotaryOptions{.base = 100, .first_position = 2})), 12));
  const nn::AttentionMasks masks{
      .mask = zeros({3, 3}), .key_padding_mask = zeros({1, 3}, DType::kBool), .is_causal = true};
  const nn::MultiheadAttention attention(
      4, 2,
      nn::MultiheadAttentionOptions{
          .dropout = 0, .bias = false, .rotary = true, .rotary_base = 100});
  CHECK(allclose(attention(x, masks), attention(x, x, x, masks), 1e-4, 1e-5) &&
        !attention.in_proj_bias());
  CHECK(is_shaped(attention.in_proj_weight(), {12, 4}) &&
        is_shaped(attention.out_proj().weight(), {4, 4}));
  const nn::TransformerEncoderLayerOptions block{.feedforward = 8,
                                                 .dropout = 0,
                                                 .activation = tanh,
                                                 .epsilon = 1e-5,
                                                 .norm_first = true,
                                                 .bias = true,
                                                 .is_causal = true,
                                                 .rotary = true,
                                                 .rotary_base = 100};
  CHECK(is_shaped(nn::TransformerEncoderLayer(4, 2, block)(x), {1, 3, 4}));

  const nn::RecurrentOptions deep{.layers = 2, .bias = true, .dropout = 0, .bidirectional = true};
  const nn::LSTMResult lstm =
      nn::LSTM(4, 5, deep).clone()(x, nn::LSTMState{.hidden = zeros({4, 1, 5})});
  CHECK(is_shaped(lstm.output, {1, 3, 10}) && is_shaped(lstm.state.cell, {4, 1, 5}));
  const nn::GRUResult gru = nn::GRU(4, 5).clone()(x);
  CHECK(is_shaped(gru.output, {1, 3, 5}) && is_shaped(gru.hidden, {1, 1, 5}));
  const nn::RNNOptions plain{
      .layers = 1, .bias = true, .dropout = 0, .bidirectional = false, .relu = true};
  CHECK(is_shaped(nn::RNN(4, 5, plain).clone()(x, {}, tensor<int>({2})).output, {1, 3, 5}));
  CHECK(is_shaped(nn::LSTMCell(4, 5, nn::CellOptions{.bias = false}).clone()(x[0]).cell, {3, 5}));
  CHECK(is_shaped(nn::GRUCell(4, 5).clone()(x[0]), {3, 5}));
  CHECK(is_shaped(nn::RNNCell(4, 5, nn::RNNCellOptions{.bias = true, .relu = true}).clone()(x[0]),
                  {3, 5}));
}

void use_further_layers() {
  const nn::Sequential images{nn::Identity(), nn::Upsample({.scale_factor = 2}), nn::Relu6(),
                              nn::Dropout2d(0), nn::Conv3d(1, 3, 1)};
  CHECK(is_shaped(images(ones({1, 1, 2, 2})), {3, 1, 4, 4}));
  CHECK(is_shaped(nn::EmbeddingBag(4, 3)(tensor({0, 1, 2}), tensor({0, 2})), {2, 3}));
  CHECK(is_shaped(nn::EmbeddingBag(4, 3).weight(), {4, 3}));
  const nn::GraphConv graph_conv(2, 3);
  CHECK(is_shaped(graph_conv(ones({2, 2}), tensor<int>({{0, 1}, {1, 0}})), {2, 3}));
  CHECK(is_shaped(graph_conv.weight(), {3, 2}) && graph_conv.bias());
  const nn::TransformerDecoderLayer decoder(4, 2, {.feedforward = 4, .key_value_heads = 1});
  CHECK(is_shaped(decoder(ones({3, 4}), ones({5, 4})), {3, 4}));
}

}  // namespace

void use_layer_names() {
  use_further_layers();
  use_modules();
  use_plain_layers();
  use_image_layers();
  use_sequence_layers();
}

}  // namespace reel::api
