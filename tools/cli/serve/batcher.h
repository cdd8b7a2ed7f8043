#pragma once

#include <condition_variable>
#include <cstddef>
#include <deque>
#include <functional>
#include <future>
#include <mutex>
#include <span>
#include <thread>
#include <vector>

#include "reel/tools/cli/serve/json_array.h"
#include "reel/tools/cli/serve/route.h"

namespace reel::cli {

// The inputs or the outputs of one request.
using TensorList = std::vector<Tensor>;

// How many numbers the inputs of one request, and its outputs, may have.
inline constexpr std::int64_t kMostInputNumbers = 1 << 24;
inline constexpr std::int64_t kMostOutputNumbers = 1 << 20;

// A model that can take several requests at once.
struct BatchedModel {
  std::function<bool(const TensorList& a, const TensorList& b)> can_join;
  std::function<std::vector<TensorList>(std::span<const TensorList> requests)> run;
};

// Runs a model on one thread of its own. The requests that arrive while it is busy go together
// next, and none is ever kept waiting for others.
class Batcher {
 public:
  // `max_queue` is how many requests may wait.
  Batcher(BatchedModel model, std::size_t max_queue);

  // The model's outputs for `inputs()`, which its thread calls. It throws what that or the model
  // throws for this request alone, and a Refusal if the queue is full or the answer too large.
  std::vector<Array> operator()(const std::function<TensorList()>& inputs, const Reserve& reserve);

 private:
  struct Job {
    const std::function<TensorList()>* inputs;
    std::promise<std::vector<Array>> outputs;
  };
  struct Group {
    std::vector<Job> jobs;
    std::vector<TensorList> inputs;
  };

  void work(const std::stop_token& stop);
  std::vector<Group> next_groups(const std::stop_token& stop);
  void run(std::span<Job> jobs, std::span<const TensorList> inputs) const;

  const BatchedModel model_;
  const std::size_t max_queue_;
  std::mutex mutex_;
  std::condition_variable_any arrived_;
  std::deque<Job> waiting_;
  std::jthread thread_;  // Last, so that it starts after the rest and ends before it.
};

}  // namespace reel::cli
