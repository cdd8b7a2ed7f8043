// Fits a line to data of which one target in twenty is wildly wrong. Each sample's gradient is
// clipped before the batch is averaged, so no one sample can pull far.

#include <iostream>

#include "reel/reel.h"
using namespace reel;

// How far the fitted weights end from the true ones.
float fit(double limit) {
  manual_seed(7);
  const Tensor truth = tensor<float>({2, -1, 0.5, 3});
  const Variable weights(zeros({4}));
  const optim::SGD optimizer({weights}, {.learning_rate = 0.05});

  const auto loss = [](const Tensor& w, const Tensor& x, const Tensor& y) {
    return square(dot(w, x) - y);
  };
  const auto per_sample = vmap(grad(loss), {.in_axes = {std::nullopt, 0, 0}});

  const auto step = compile([&] {
    const Tensor xs = randn({64, 4});
    const Tensor ys = where(rand({64}) < 0.05, 1000, matmul(xs, truth));
    const Tensor each = per_sample(weights, xs, ys);  // [64,4]
    const Tensor clipped = each / maximum(norm(each, 1, /*keepdims=*/true) / limit, 1);
    Gradients gradients;
    gradients.set(weights, mean(clipped, 0));
    optimizer.step(gradients);
  });
  for (int i = 0; i < 500; ++i) step();
  return norm(weights - truth).item<float>();
}

int main() {
  std::cout << "clipped " << fit(1) << '\n';
  std::cout << "unclipped " << fit(1e30) << '\n';
}
