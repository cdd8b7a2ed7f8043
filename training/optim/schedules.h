#pragma once

#include <cstdint>
#include <functional>
#include <limits>

namespace reel::optim {

// The factor on the learning rate for a step, counted from 0. Give one to a Trainer, or call
// `optimizer.set_learning_rate_factor(schedule(step))`. It has no state to save.
using Schedule = std::function<double(std::int64_t step)>;

// Rises evenly from 1 / `steps` to 1, and then is `after`, from that one's step 0, or stays at 1.
Schedule warmup(std::int64_t steps, Schedule after = {});

// Half a cosine wave, from 1 at step 0 to `last` at step `steps`, where it stays.
Schedule cosine_decay(std::int64_t steps, double last = 0);

// Starts at 1, and is multiplied by `factor` every `interval` steps.
Schedule step_decay(std::int64_t interval, double factor = 0.1);

// For `one_cycle`.
struct OneCycleOptions {
  double rise = 0.3;  // The share of the steps in which it rises.
  double first = 1.0 / 25;
  double last = 1.0 / 25 / 10'000;
};

// Half a cosine wave from `first` up to 1, and another down to `last` at the last of `steps`, where
// it stays. So the optimizer's rate is the peak. The momentum does not change.
Schedule one_cycle(std::int64_t steps, const OneCycleOptions& options = {});

// For Plateau.
struct PlateauOptions {
  double factor = 0.1;
  std::int64_t patience = 10;  // How many epochs without a better loss it lets pass.
  double threshold = 1e-4;     // A better loss is lower than the best by this share of it.
  std::int64_t cooldown = 0;   // How many epochs it ignores after a cut.
  double least = 0;            // The factor on the learning rate falls no lower.
};

// Cuts the learning rate once a loss has stopped falling, as PyTorch's ReduceLROnPlateau does.
// `FitOptions::plateau` does this for a Trainer.
class Plateau {
 public:
  explicit Plateau(const PlateauOptions& options = {});

  // Takes an epoch's loss, and gives the factor on the learning rate from then on.
  double step(double loss);

 private:
  PlateauOptions options_;
  double factor_ = 1;
  double best_ = std::numeric_limits<double>::infinity();
  std::int64_t stale_epochs_ = 0;
  std::int64_t cooling_epochs_ = 0;
};

}  // namespace reel::optim
