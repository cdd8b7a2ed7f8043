// Trains on one sample at a time, while other threads predict from snapshots of the weights.

#include <atomic>
#include <cstdio>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "reel/reel.h"
using namespace reel;

nn::Sequential make_model() {
  return {data::scale_features, nn::Linear(96, 128), nn::Relu(), nn::Linear(128, 20)};
}

// The latest weights. A state shares the model's memory, and training never changes it afterwards.
class Snapshots {
 public:
  void publish(TensorMap weights) {
    const std::scoped_lock lock(mutex_);
    latest_ = std::make_shared<const TensorMap>(std::move(weights));
  }
  std::shared_ptr<const TensorMap> latest() const {
    const std::scoped_lock lock(mutex_);
    return latest_;
  }

 private:
  mutable std::mutex mutex_;
  std::shared_ptr<const TensorMap> latest_;
};

// Answers requests with a model of its own, until training is over.
void serve(int number, const Snapshots& snapshots, const std::atomic<bool>& is_over) {
  const NoGrad no_grad;
  const nn::Sequential model = make_model();
  const auto predict = compile([&](const Tensor& x) { return model(x); });
  const std::vector<data::LocalSample> requests = data::synthetic_samples(500, /*seed=*/number);
  const Tensor features = data::to_input_tensor(requests);

  Tensor answers;
  int batches = 0;
  for (bool is_last = false; !is_last; ++batches) {
    is_last = is_over;
    load_state(model, *snapshots.latest());
    answers = predict(features);
  }
  std::printf("server %d answered %d batches, the last with accuracy %.3f\n", number, batches,
              data::outcome_accuracy(answers, data::to_target_tensor(requests)).item<float>());
}

int main() {
  const nn::Sequential model = make_model();
  const Trainer trainer(model, data::sample_loss, optim::AdamW(model.parameters()));
  Snapshots snapshots;
  snapshots.publish(state(model));

  std::atomic<bool> is_over = false;
  const std::jthread first(serve, 1, std::cref(snapshots), std::cref(is_over));
  const std::jthread second(serve, 2, std::cref(snapshots), std::cref(is_over));
  for (const data::LocalSample& sample : data::synthetic_samples(10'000)) {
    trainer.train_step(sample);
    if (trainer.steps() % 500 == 0) snapshots.publish(state(model));
  }
  is_over = true;
}
