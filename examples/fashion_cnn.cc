// Trains a small convolutional network on Fashion-MNIST.
// Usage: fashion_cnn FOLDER, where the folder has the four gzipped IDX files.

#include <cstdio>
#include <filesystem>
#include <iostream>

#include "reel/reel.h"
using namespace reel;

data::TensorDataset read_images(const std::filesystem::path& folder, const std::string& part) {
  const Tensor pixels = data::read_array(folder / (part + "-images-idx3-ubyte.gz"));
  const Tensor labels = data::read_array(folder / (part + "-labels-idx1-ubyte.gz"));
  const Tensor brightness = cast(expand_dims(pixels, 1), DType::kF32) / 255;  // [N,1,28,28]
  return {(brightness - 0.29) / 0.35, cast(labels, DType::kI32)};  // the set's mean and deviation
}

int main(int argc, char** argv) try {
  if (argc != 2) throw std::invalid_argument("usage: fashion_cnn FOLDER");
  const data::Loader train(read_images(argv[1], "train"), {.batch = 64, .shuffle = true});
  const data::Loader test(read_images(argv[1], "t10k"), {.batch = 250});

  const nn::Sequential model{nn::Conv2d(1, 32, 3, {.padding = 1}),
                             nn::Relu(),
                             nn::MaxPool2d(2),
                             nn::Conv2d(32, 64, 3, {.padding = 1}),
                             nn::Relu(),
                             nn::MaxPool2d(2),
                             nn::Flatten(),
                             nn::Linear(64 * 7 * 7, 128),
                             nn::Relu(),
                             nn::Linear(128, 10)};
  std::cerr << model << '\n';

  const Trainer trainer(model, cross_entropy, optim::AdamW(model.parameters()));
  const FitResult result =
      trainer.fit(train, {.epochs = 3, .test = test, .metrics = {{"accuracy", accuracy}}});
  std::printf("test accuracy %.4f\n", result.history.back().scores.at("test_accuracy"));
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
