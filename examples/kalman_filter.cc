// Tracks objects in a plane from noisy positions, with a Kalman filter that is one scan. How much
// the objects swerve and how noisy the sensor is are learnt from the observations alone.

#include <iostream>
#include <utility>

#include "reel/reel.h"
using namespace reel;

constexpr int kTracks = 32;
constexpr int kTimes = 100;

// What the filter knows of a state, which is a position and then a velocity.
struct Belief {
  Tensor mean;
  Tensor covariance;
};

int main() {
  manual_seed(7);
  const Tensor velocities = cumsum(0.1 * randn({kTracks, kTimes, 2}), 1);
  const Tensor positions = cumsum(velocities, 1);
  const Tensor observed = positions + 0.5 * randn_like(positions);

  const Tensor move = eye(4) + eye(4, 4, 2);     // Adds the velocity to the position.
  const Tensor sense = eye(2, 4);                // Picks the position.
  const Tensor push = concat({eye(2), eye(2)});  // How a change of velocity changes the state.
  const Variable log_swerve(scalar(0.0F));
  const Variable log_noise(scalar(0.0F));

  // Gives the next belief, with its position and the negative log likelihood of what was seen.
  const auto update = [&](const Belief& last, const Tensor& seen) {
    const Tensor mean = matmul(move, last.mean);
    const Tensor covariance =
        linear(matmul(move, last.covariance), move) + exp(2 * log_swerve) * linear(push, push);
    const Tensor sensed = matmul(sense, covariance);
    const Tensor l = linalg::cholesky(linear(sensed, sense) + exp(2 * log_noise) * eye(2));
    const Tensor gain = transpose(linalg::cholesky_solve(l, sensed));
    const Tensor miss = seen - matmul(sense, mean);
    const Belief next{mean + matmul(gain, miss), covariance - matmul(gain, sensed)};
    const Tensor loss = 0.5 * dot(miss, linalg::cholesky_solve(l, miss)) + sum(log(diagonal(l)));
    return std::pair(next, std::pair(matmul(sense, next.mean), loss));
  };
  const auto filter = vmap([&](const Tensor& track) {
    return scan(update, Belief{zeros({4}), 0.01 * eye(4)}, track).second;
  });

  const optim::Adam optimizer({log_swerve, log_noise}, {.learning_rate = 0.05});
  const auto step = compile([&] { optimizer.step(backward(mean(filter(observed).second))); });
  for (int i = 0; i < 200; ++i) step();

  std::cout << "swerve " << exp(log_swerve).item<float>() << '\n';
  std::cout << "noise " << exp(log_noise).item<float>() << '\n';
  std::cout << "sensor's error " << mean(abs(observed - positions)).item<float>() << '\n';
  std::cout << "filter's error " << mean(abs(filter(observed).first - positions)).item<float>()
            << '\n';
}
