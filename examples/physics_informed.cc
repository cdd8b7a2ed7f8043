// Solves u'' = -pi^2 sin(pi x) with u(-1) = u(1) = 0, by training a network on the equation itself.
// The loss holds the network's second derivative, so each step takes a third.

#include <iostream>
#include <numbers>

#include "reel/reel.h"
using namespace reel;

int main() {
  constexpr double kPi = std::numbers::pi;
  constexpr int kSteps = 2000;
  manual_seed(7);
  const nn::Sequential network{nn::Linear(1, 32), nn::Tanh(), nn::Linear(32, 32), nn::Tanh(),
                               nn::Linear(32, 1)};
  const optim::AdamW optimizer(network.parameters(), {.weight_decay = 0});

  // Functions of one point. The first factor makes u zero at both ends.
  const auto u = [&](const Tensor& x) { return (1 - x * x) * network(reshape(x, {1}))[0]; };
  const auto residual = [&](const Tensor& x) {
    return grad(grad(u))(x) + kPi * kPi * sin(kPi * x);
  };

  const auto step = compile([&] {
    const Tensor points = 2 * rand({64}) - 1;
    optimizer.step(backward(mean(square(vmap(residual)(points)))));
  });
  for (int i = 0; i < kSteps; ++i) {
    optimizer.set_learning_rate(1e-2 * (kSteps - i) / kSteps);
    step();
  }

  const Tensor x = linspace(-1, 1, 101);
  std::cout << "largest error " << max(abs(vmap(u)(x) - sin(kPi * x))).item<float>() << '\n';
}
