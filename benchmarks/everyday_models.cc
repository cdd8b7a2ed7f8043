#include "benchmarks/everyday_models.h"

#include <vector>

namespace reel::benchmarks {
namespace {

using std::int64_t;

// With no layers in its shortcut, it adds the input itself.
struct Residual : nn::Module {
  Residual(const nn::Sequential& main, const nn::Sequential& side)
      : body(register_module("body", main)), shortcut(register_module("shortcut", side)) {}

  Tensor operator()(const Tensor& x) const { return body(x) + shortcut(x); }

  nn::Sequential body;
  nn::Sequential shortcut;
};

nn::Sequential nothing() { return nn::Sequential(std::vector<nn::Sequential::Layer>()); }

nn::Sequential normed(int64_t inputs, int64_t outputs, int64_t size, int64_t stride = 1,
                      int64_t groups = 1) {
  return {nn::Conv2d(inputs, outputs, size,
                     {.stride = stride, .padding = size / 2, .groups = groups, .bias = false}),
          nn::BatchNorm2d(outputs)};
}

nn::Sequential basic_block(int64_t inputs, int64_t outputs, int64_t stride) {
  const nn::Sequential body{normed(inputs, outputs, 3, stride), nn::Relu(),
                            normed(outputs, outputs, 3)};
  return {Residual(body, stride == 1 ? nothing() : normed(inputs, outputs, 1, stride)), nn::Relu()};
}

nn::Sequential inverted_block(int64_t inputs, int64_t outputs, int64_t stride) {
  const int64_t wide = 4 * inputs;
  const nn::Sequential body{normed(inputs, wide, 1), nn::Relu(),
                            normed(wide, wide, 3, stride, wide), nn::Relu(),
                            normed(wide, outputs, 1)};
  return stride == 1 ? nn::Sequential{Residual(body, nothing())} : body;
}

nn::Sequential image_net(nn::Sequential (*block)(int64_t, int64_t, int64_t), int64_t w) {
  return {normed(3, w, 3),        nn::Relu(),
          block(w, w, 1),         block(w, 2 * w, 2),
          block(2 * w, 2 * w, 1), block(2 * w, 4 * w, 2),
          block(4 * w, 4 * w, 1), nn::AdaptiveAvgPool2d(1),
          nn::Flatten(),          nn::Linear(4 * w, 10)};
}

struct Recurrent : nn::Module {
  explicit Recurrent(int64_t w) : lstm(register_module("lstm", nn::LSTM(w, w, {.layers = 2}))) {}

  Tensor operator()(const Tensor& x) const { return lstm(x).output; }

  nn::LSTM lstm;
};

// Eight query heads share two of keys and values.
class LlamaBlock : public nn::Module {
 public:
  explicit LlamaBlock(int64_t w)
      : norm1_(register_module("norm1", nn::RMSNorm(w))),
        norm2_(register_module("norm2", nn::RMSNorm(w))),
        query_(plain("query", w, w)),
        key_(plain("key", w, w / 4)),
        value_(plain("value", w, w / 4)),
        out_(plain("out", w, w)),
        gate_(plain("gate", w, 3 * w)),
        up_(plain("up", w, 3 * w)),
        down_(plain("down", 3 * w, w)) {}

  Tensor operator()(const Tensor& input) const {
    const Tensor h = norm1_(input);
    const Tensor seen = scaled_dot_product_attention(nn::rotate_by_position(heads(query_(h), 4)),
                                                     nn::rotate_by_position(heads(key_(h), 1)),
                                                     heads(value_(h), 1), {.is_causal = true});
    const Tensor x = input + out_(flatten(moveaxis(seen, 3, 1), 2));
    const Tensor g = norm2_(x);
    return x + down_(silu(gate_(g)) * up_(g));
  }

 private:
  nn::Linear plain(const char* name, int64_t inputs, int64_t outputs) {
    return register_module(name, nn::Linear(inputs, outputs, {.bias = false}));
  }

  // As `[batch, 2, sharing, time, depth]`, so that keys and values broadcast over their queries.
  static Tensor heads(const Tensor& x, int64_t sharing) {
    return moveaxis(reshape(x, {x.size(0), x.size(1), 2, sharing, -1}), 1, 3);
  }

  nn::RMSNorm norm1_;
  nn::RMSNorm norm2_;
  nn::Linear query_;
  nn::Linear key_;
  nn::Linear value_;
  nn::Linear out_;
  nn::Linear gate_;
  nn::Linear up_;
  nn::Linear down_;
};

struct Llama : nn::Module {
  explicit Llama(int64_t w)
      : table(register_parameter("table", 0.02 * randn({kPieces, w}))),
        body(register_module("body",
                             nn::Sequential{LlamaBlock(w), LlamaBlock(w), nn::RMSNorm(w)})) {}

  Tensor operator()(const Tensor& x) const { return linear(body(take(table, x, 0)), table); }

  Variable table;
  nn::Sequential body;
};

// Word 0 is padding. The result is what the layers make of the first word.
struct Encoder : nn::Module {
  explicit Encoder(int64_t w)
      : words(register_module("words", nn::Embedding(kWords, w))),
        positions(register_parameter("positions", randn({kSentence, w}))) {
    for (const char* name : {"first", "second"}) {
      layers.push_back(register_module(
          name, nn::TransformerEncoderLayer(w, 4, {.feedforward = 4 * w, .activation = gelu})));
    }
  }

  Tensor operator()(const Tensor& x) const {
    Tensor h = words(x) + positions;
    for (const nn::TransformerEncoderLayer& layer : layers)
      h = layer(h, {.key_padding_mask = x == 0});
    return select(h, 1, 0);
  }

  nn::Embedding words;
  Variable positions;
  std::vector<nn::TransformerEncoderLayer> layers;
};

struct UsersAndItems : nn::Module {
  explicit UsersAndItems(int64_t w)
      : users(register_module("users", nn::Embedding(kItems, w))),
        items(register_module("items", nn::Embedding(kItems, w))) {}

  Tensor operator()(const Tensor& x) const {
    return concat({users(select(x, 1, 0)), items(select(x, 1, 1))}, 1);
  }

  nn::Embedding users;
  nn::Embedding items;
};

// Runge-Kutta steps of the fourth order through a learnt field, from time 0 to 1.
struct Ode : nn::Module {
  explicit Ode(int64_t w)
      : field(register_module("field",
                              nn::Sequential{nn::Linear(4, w), nn::Tanh(), nn::Linear(w, 4)})) {}

  Tensor operator()(const Tensor& start) const {
    constexpr int kSteps = 100;
    constexpr double kH = 1.0 / kSteps;
    const auto step = [&](const Tensor& x) {
      const Tensor a = field(x);
      const Tensor b = field(x + kH / 2 * a);
      const Tensor c = field(x + kH / 2 * b);
      return x + kH / 6 * (a + 2 * b + 2 * c + field(x + kH * c));
    };
    return repeat_n(kSteps, step, start);
  }

  nn::Sequential field;
};

}  // namespace

nn::Sequential make_resnet(int64_t width) { return image_net(basic_block, width); }
nn::Sequential make_mobile(int64_t width) { return image_net(inverted_block, width); }

nn::Sequential make_tagger(int64_t width) {
  return {nn::Embedding(kWords, width), Recurrent(width), nn::Linear(width, kTags)};
}

nn::Sequential make_llama(int64_t width) { return {Llama(width)}; }
nn::Sequential make_bert(int64_t width) { return {Encoder(width), nn::Linear(width, 10)}; }

nn::Sequential make_recommender(int64_t width) {
  return {UsersAndItems(width), nn::Linear(2 * width, 128), nn::Relu(), nn::Linear(128, 1)};
}

nn::Sequential make_ode(int64_t width) { return {Ode(width)}; }

}  // namespace reel::benchmarks
