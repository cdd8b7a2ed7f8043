#pragma once

#include <cstdint>
#include <functional>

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

}  // namespace reel::optim
