// Learns the vector field of a damped oscillator from pairs of states one second apart. The solver
// picks its own step sizes in a while_loop, each sample with its own, and the gradient follows it.

#include <cmath>
#include <iostream>
#include <tuple>

#include "reel/reel.h"
using namespace reel;

constexpr double kTolerance = 1e-3;

// The state at time 1, and how many steps were tried, by Bogacki and Shampine's method. Its two
// estimates differ by about the error of a step, and a step whose error is too large is rejected.
auto solve(const auto& field, const Tensor& start) {
  const auto unfinished = [](const Tensor& time, const auto&...) { return time < 1; };
  const auto attempt = [&](const Tensor& time, const Tensor& y, const Tensor& wanted,
                           const Tensor& tries) {
    const Tensor h = minimum(wanted, 1 - time);
    const Tensor k1 = field(y);
    const Tensor k2 = field(y + h * k1 / 2);
    const Tensor k3 = field(y + h * k2 * 3 / 4);
    const Tensor next = y + h * (2 * k1 + 3 * k2 + 4 * k3) / 9;
    const Tensor rough = y + h * (7 * k1 + 6 * k2 + 8 * k3 + 3 * field(next)) / 24;
    const Tensor error = stop_gradient(norm(next - rough)) / kTolerance;
    const Tensor accepted = error <= 1;
    return std::tuple(where(accepted, time + h, time), where(accepted, next, y),
                      h * clip(0.9 * pow(error, -1.0 / 3), 0.2, 5), tries + 1);
  };
  const auto [time, y, step, tries] =
      while_loop(unfinished, attempt, std::tuple(scalar(0.0F), start, scalar(0.2F), scalar(0.0F)),
                 {.max_turns = 24});
  return std::pair(y, tries);
}

// Where the oscillator truly is a second later: turned by two radians, and nearer the origin.
Tensor observe(const Tensor& starts) {
  const float c = std::cos(2.0F);
  const float s = std::sin(2.0F);
  return std::exp(-0.3) * matmul(starts, tensor<float>({{c, s}, {-s, c}}));
}

int main() {
  constexpr int kSteps = 600;
  manual_seed(7);
  const nn::Sequential field{nn::Linear(2, 32), nn::Tanh(), nn::Linear(32, 2)};
  const optim::AdamW optimizer(field.parameters(), {.weight_decay = 0});
  const auto solve_each = vmap([&](const Tensor& start) { return solve(field, start); });

  const auto step = compile([&] {
    const Tensor starts = 2 * rand({32, 2}) - 1;
    optimizer.step(backward(mse_loss(solve_each(starts).first, observe(starts))));
  });
  for (int i = 0; i < kSteps; ++i) {
    optimizer.set_learning_rate(2e-2 * (kSteps - i) / kSteps);
    step();
  }

  const Tensor starts = 2 * rand({100, 2}) - 1;
  const auto [ends, tries] = solve_each(starts);
  std::cout << "mean error " << mean(abs(ends - observe(starts))).item<float>() << '\n';
  std::cout << "fewest steps " << min(tries).item<float>() << '\n';
  std::cout << "most steps " << max(tries).item<float>() << '\n';
}
