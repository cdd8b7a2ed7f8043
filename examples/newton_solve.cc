// Finds a planet's eccentricity from where it was seen. Its position needs Kepler's equation,
// x - e sin(x) = m, which Newton's method solves for each observation in as many turns as that one
// needs. The gradient comes from the implicit function theorem, so it never goes through the turns.

#include <iostream>
#include <numbers>
#include <tuple>

#include "reel/reel.h"
using namespace reel;

Tensor residual(const Tensor& x, const Tensor& e, const Tensor& m) { return x - e * sin(x) - m; }

Tensor newton(const Tensor& e, const Tensor& m) {
  const auto is_off = [&](const Tensor& x) { return abs(residual(x, e, m)) > 1e-12; };
  const auto improve = [&](const Tensor& x) {
    const auto [value, slope] = value_and_grad(residual)(x, e, m);
    return x - value / slope;
  };
  return while_loop(is_off, improve, full_like(m, std::numbers::pi));
}

// The residual stays zero, so a change in e or m moves x by the residual's change over its slope.
auto implicit_gradient(const Tensor& e, const Tensor& m, const Tensor& x, const Tensor& dx) {
  const Tensor weight = -dx / grad(residual)(x, e, m);
  const auto weighted = [&](const std::pair<Tensor, Tensor>& given) {
    return weight * residual(x, given.first, given.second);
  };
  return grad(weighted)(std::pair(e, m));
}

int main() {
  const auto solve_each =
      vmap(custom_vjp(newton, implicit_gradient), {.in_axes = {std::nullopt, 0}});
  const Tensor times = linspace(0.1, 6.2, 50, DType::kF64);
  const Tensor seen = solve_each(scalar(0.6), times);

  const Variable eccentricity(scalar(0.1));
  const optim::SGD optimizer({eccentricity}, {.learning_rate = 0.5});
  const auto step =
      compile([&] { optimizer.step(backward(mse_loss(solve_each(eccentricity, times), seen))); });
  for (int i = 0; i < 50; ++i) step();

  std::cout << "largest residual " << max(abs(residual(seen, scalar(0.6), times))).item<double>()
            << '\n';
  std::cout << "eccentricity " << eccentricity.item<double>() << '\n';
}
