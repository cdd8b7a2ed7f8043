// Gaussian-process regression on noisy samples of a curve. The kernel's length and scale, and the
// noise, are learnt from the marginal likelihood, whose gradient goes through a Cholesky factor.

#include <iostream>

#include "reel/reel.h"
using namespace reel;

constexpr int kPoints = 200;

Tensor curve(const Tensor& x) { return sin(2 * x) + x / 3; }

int main() {
  manual_seed(7);
  const Tensor x = 8 * rand({kPoints}, DType::kF64) - 4;
  const Tensor y = curve(x) + 0.2 * randn_like(x);

  // Each is a logarithm, so that no step can make it negative.
  const Variable length(scalar(0.0));
  const Variable scale(scalar(0.0));
  const Variable noise(scalar(0.0));
  const auto kernel = [&](const Tensor& a, const Tensor& b) {
    return exp(2 * scale - 0.5 * square((expand_dims(a, 1) - b) / exp(length)));
  };
  const auto factor = [&] {
    return linalg::cholesky(kernel(x, x) + exp(2 * noise) * eye(kPoints, DType::kF64));
  };

  const optim::Adam optimizer({length, scale, noise}, {.learning_rate = 0.05});
  const auto step = compile([&] {
    const Tensor l = factor();
    const Tensor loss = 0.5 * dot(y, linalg::cholesky_solve(l, y)) + sum(log(diagonal(l)));
    optimizer.step(backward(loss));
  });
  for (int i = 0; i < 200; ++i) step();

  // The posterior at new points.
  const Tensor at = linspace(-4, 4, 100, DType::kF64);
  const Tensor l = factor();
  const Tensor predicted = matmul(kernel(at, x), linalg::cholesky_solve(l, y));
  const Tensor explained = linalg::solve_triangular(l, kernel(x, at), linalg::Triangle::kLower);
  const Tensor deviation = sqrt(exp(2 * scale) - sum(square(explained), 0));

  const Tensor error = abs(predicted - curve(at));
  std::cout << "noise " << exp(noise).item<double>() << '\n';
  std::cout << "mean error " << mean(error).item<double>() << '\n';
  std::cout << "within three deviations "
            << mean(cast(error < 3 * deviation, DType::kF64)).item<double>() << '\n';
}
