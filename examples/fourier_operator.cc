// A Fourier neural operator learns to advance Burgers' equation on a circle. Its weights belong to
// frequencies and not to points, so it also works on a finer grid than it was trained on.

#include <iostream>
#include <utility>

#include "reel/reel.h"
using namespace reel;

constexpr int kWidth = 16;
constexpr int kModes = 12;

// Mixes the channels of `[batch, points, channels]` at each low frequency, and at each point.
struct FourierLayer : nn::Module {
  // The last axis has the real and the imaginary part.
  Variable spectral = register_parameter("spectral", randn({kModes, kWidth, kWidth, 2}) / kWidth);
  nn::Linear local = register_module("local", nn::Linear(kWidth, kWidth));

  Tensor operator()(const Tensor& x) const {
    const Tensor low = slice(fft::rfft(x, {.axis = 1}), 1, 0, kModes);
    const Tensor weight = make_complex(select(spectral, -1, 0), select(spectral, -1, 1));
    const Tensor mixed = einsum("bki,kio->bko", low, weight);
    return gelu(fft::irfft(mixed, {.n = x.size(1), .axis = 1}) + local(x));
  }
};

// Random velocities, and what they are a unit of time later. That is exact, since the Cole-Hopf
// transform turns Burgers' equation into the heat equation.
std::pair<Tensor, Tensor> flows(int count, int points) {
  constexpr double kViscosity = 0.25;
  const Tensor k = fft::rfftfreq(points, 1.0 / points);
  const auto slope = [&](const Tensor& spectrum) {
    return fft::irfft(spectrum * make_complex(0, k));
  };
  const Tensor waves = make_complex(randn({count, 4}), randn({count, 4}));
  const Tensor potential = fft::irfft(0.06 * waves, {.n = points, .norm = fft::Norm::kForward});
  const Tensor heat = fft::rfft(exp(-potential / (2 * kViscosity)));
  const Tensor cooled = heat * make_complex(exp(-kViscosity * square(k)), 0);
  return {expand_dims(slope(fft::rfft(potential)), -1),
          expand_dims(-2 * kViscosity * slope(cooled) / fft::irfft(cooled), -1)};
}

int main() {
  constexpr int kSteps = 800;
  manual_seed(7);
  const nn::Sequential model{nn::Linear(1, kWidth), FourierLayer(), FourierLayer(), FourierLayer(),
                             nn::Linear(kWidth, 1)};
  const Trainer trainer(model, mse_loss, optim::Adam(model.parameters(), {.learning_rate = 1e-2}),
                        {.schedule = optim::one_cycle(kSteps)});
  for (int i = 0; i < kSteps; ++i) {
    const auto [before, after] = flows(32, 64);
    trainer.train_step(before, after);
  }

  for (const int points : {64, 250}) {
    const auto [before, after] = flows(100, points);
    std::cout << "relative error on " << points << " points "
              << (norm(model(before) - after) / norm(after)).item<float>() << '\n';
  }
}
