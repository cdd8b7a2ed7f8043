// Trains a GPT on the bytes of a text, and then writes some more of it.
// Usage: char_gpt TEXT [STEPS [WEIGHTS]], where WEIGHTS is a state dict to start from.

#include <algorithm>
#include <cstdio>
#include <iostream>
#include <set>
#include <string>

#include "reel/reel.h"
using namespace reel;

constexpr std::int64_t kContext = 64;
constexpr std::int64_t kWidth = 128;

nn::TransformerEncoderLayer block() {
  return {kWidth,
          /*heads=*/4,
          {.feedforward = 4 * kWidth,
           .dropout = 0,
           .activation = gelu,
           .norm_first = true,
           .is_causal = true}};
}

struct Gpt : nn::Module {
  explicit Gpt(std::int64_t count) : vocabulary(count) {}

  std::int64_t vocabulary;
  nn::Embedding tokens = register_module("tokens", nn::Embedding(vocabulary, kWidth));
  Variable positions = register_parameter("positions", randn({kContext, kWidth}));
  nn::Sequential body = register_module(
      "body", nn::Sequential{block(), block(), block(), block(), nn::LayerNorm(kWidth),
                             nn::Linear(kWidth, vocabulary)});

  // From tokens `[batch, context]` to the logits of the one that follows each.
  Tensor operator()(const Tensor& x) const { return body(tokens(x) + positions); }
};

// Windows of the text, each with the one that starts a token later as its target.
struct Windows : data::Dataset {
  explicit Windows(Tensor all) : tokens(std::move(all)) {}

  std::int64_t size() const override { return tokens.size() - kContext; }
  data::Example get(std::int64_t index) const override {
    const std::int64_t start = index * 2'147'483'647 % size();  // a prime stride scatters them
    return {slice(tokens, 0, start, start + kContext),
            slice(tokens, 0, start + 1, start + kContext + 1)};
  }

  Tensor tokens;
};

// Each token is drawn from the model's distribution, by adding Gumbel noise to the logits.
std::string sample(const Gpt& model, const std::string& alphabet, Tensor window, int length) {
  const NoGrad no_grad;
  const auto draw = compile([&](const Tensor& x) {
    const Tensor logits = model(expand_dims(x, 0))[0][-1] / 0.8;
    return cast(argmax(logits - log(-log(rand_like(logits))), 0, /*keepdims=*/true), x.dtype());
  });
  std::string text;
  while (std::ssize(text) < length) {
    const Tensor token = draw(window);
    text += alphabet[token.item<int>()];
    window = concat({slice(window, 0, 1, kContext), token});
  }
  return text;
}

int main(int argc, char** argv) try {
  if (argc < 2 || argc > 4) throw std::invalid_argument("usage: char_gpt TEXT [STEPS [WEIGHTS]]");
  const std::string text = data::read_bytes(argv[1]);
  if (std::ssize(text) <= kContext) throw std::invalid_argument("the text needs over 64 bytes");
  const std::set<unsigned char> bytes(text.begin(), text.end());
  const std::string alphabet(bytes.begin(), bytes.end());
  std::vector<int> numbers(text.size());
  std::ranges::transform(text, numbers.begin(), [&](char c) { return alphabet.find(c); });
  const Windows windows(tensor(numbers, {std::ssize(numbers)}));

  const Gpt model(std::ssize(alphabet));
  if (argc > 3) load_state(model, load_tensors(argv[3]));
  const auto loss = [](const Tensor& logits, const Tensor& next) {
    return cross_entropy(logits, next, {.class_axis = -1});
  };
  const Trainer trainer(model, loss, optim::AdamW(model.parameters()));
  const data::Loader batches(windows, {.batch = 16});

  const int steps = argc > 2 ? std::stoi(argv[2]) : 500;
  for (int step = 1; step <= steps; ++step) {
    const auto [input, target] = batches.next();
    const float value = trainer.train_step(input, target).loss.item<float>();
    if (step % 50 == 0 || step == 1 || step == steps)
      std::printf("step %d loss %.4f\n", step, value);
  }
  std::printf("\n%s\n", sample(model, alphabet, windows.get(0).input, 200).c_str());
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
