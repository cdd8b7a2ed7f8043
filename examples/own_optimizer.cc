// Defines Adamax, an optimizer that Reel lacks, and trains with it, with a one-cycle schedule and
// a moving average of the weights.
// Usage: own_optimizer [CHECKPOINT [EPOCHS]]. It carries on from the checkpoint if that exists.

#include <cstdio>
#include <iostream>
#include <string>

#include "reel/reel.h"
using namespace reel;

optim::Rule adamax(double learning_rate) {
  return {.name = "Adamax",
          .settings = {{"learning_rate", learning_rate}, {"beta1", 0.9}, {"beta2", 0.999}},
          .slots = {{"mean"}, {"peak"}, optim::Slot::counter("step")},
          .update = [](optim::Update& u) {
            const Tensor step = cast(u.slot("step") += 1, u.weight.dtype());
            u.slot("mean") = lerp(u.gradient, u.slot("mean"), u.setting("beta1"));
            u.slot("peak") = maximum(u.setting("beta2") * u.slot("peak"), abs(u.gradient) + 1e-8);
            const Tensor rate = u.learning_rate() / (1 - pow(u.setting("beta1"), step));
            u.weight -= rate * u.slot("mean") / u.slot("peak");
          }};
}

int main(int argc, char** argv) try {
  const data::Loader train(data::to_dataset(data::synthetic_samples(8000, /*seed=*/1)),
                           {.batch = 32, .shuffle = true});
  const data::Loader test(data::to_dataset(data::synthetic_samples(1000, /*seed=*/2)));

  const nn::Sequential model{data::scale_features, nn::Linear(96, 64), nn::Relu(),
                             nn::Linear(64, 20)};
  const optim::MovingAverage average(model.parameters(), {.decay = 0.98});
  const Trainer trainer(model, data::sample_loss,
                        optim::Optimizer(model.parameters(), adamax(0.02)),
                        {.schedule = optim::one_cycle(4 * train.size()), .average = average});
  trainer.fit(train, {.epochs = argc > 2 ? std::stoi(argv[2]) : 4,
                      .checkpoint = argc > 1 ? argv[1] : "",
                      .resume = argc > 1});

  const auto averaged = average.use();
  const Scores scores = trainer.evaluate(test, {{"accuracy", data::outcome_accuracy}});
  std::printf("test accuracy %.4f\n", scores.at("accuracy"));
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
