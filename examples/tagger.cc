// Trains an LSTM to tag the words of sentences of different lengths, in padded batches. A word's
// tag says whether it is larger than the next word, so the model has to read backwards too.
// Usage: tagger [CHECKPOINT [EPOCHS]]. It carries on from the checkpoint if that exists.

#include <cstdio>
#include <iostream>
#include <string>

#include "reel/reel.h"
using namespace reel;

constexpr int kWords = 12;
constexpr int kIgnored = -100;  // The label that `cross_entropy` and `accuracy` pass over.

// One sentence, or a batch of them.
struct Text {
  Tensor words;
  Tensor lengths;
};

class Sentences : public data::DatasetOf<Text, Tensor> {
 public:
  Sentences(std::int64_t count, std::uint64_t seed) : count_(count), seed_(seed) {}

  std::int64_t size() const override { return count_; }

  data::ExampleOf<Text, Tensor> get(std::int64_t index) const override {
    const int length = 3 + static_cast<int>(index % 13);
    const Tensor words = randint(0, kWords, {length}, Generator(seed_, index));
    const Tensor following = pad(slice(words, 0, 1), {{0, 1}});
    return {{words, scalar(length)}, cast(words > following, DType::kI32)};
  }

  // Lengths are rounded up to a multiple of 8, so two plans serve all the batches.
  data::BatchOf<Text, Tensor> get_batch(std::span<const std::int64_t> indices) const override {
    std::vector<Tensor> words;
    std::vector<Tensor> lengths;
    std::vector<Tensor> tags;
    for (const std::int64_t index : indices) {
      const auto [text, tag] = get(index);
      words.push_back(text.words);
      lengths.push_back(text.lengths);
      tags.push_back(tag);
    }
    return {{pad_sequence(words, {.multiple = 8}), stack(lengths)},
            pad_sequence(tags, {.value = kIgnored, .multiple = 8})};
  }

 private:
  std::int64_t count_;
  std::uint64_t seed_;
};

struct Tagger : nn::Module {
  nn::Embedding embed = register_module("embed", nn::Embedding(kWords, 16));
  nn::LSTM lstm = register_module("lstm", nn::LSTM(16, 32, {.bidirectional = true}));
  nn::Dropout dropout = register_module("dropout", nn::Dropout(0.1));
  nn::Linear head = register_module("head", nn::Linear(64, 2));

  // Gives `[batch, tags, time]`, since the losses take the classes on axis 1.
  Tensor operator()(const Text& text) const {
    return swapaxes(head(dropout(lstm(embed(text.words), {}, text.lengths).output)), 1, 2);
  }
};

int main(int argc, char** argv) try {
  const Tagger model;
  const Trainer trainer(model, cross_entropy,
                        optim::AdamW(model.parameters(), {.learning_rate = 0.01}));
  const FitResult result =
      trainer.fit(data::Loader(Sentences(2000, /*seed=*/1), {.batch = 32, .shuffle = true}),
                  {.epochs = argc > 2 ? std::stoi(argv[2]) : 4,
                   .test = data::Loader(Sentences(300, /*seed=*/2)),
                   .metrics = {{"accuracy", accuracy}},
                   .checkpoint = argc > 1 ? argv[1] : "",
                   .resume = argc > 1});
  std::printf("test accuracy %.4f\n", result.history.back().scores.at("test_accuracy"));
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
