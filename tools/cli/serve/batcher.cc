#include "reel/tools/cli/serve/batcher.h"

#include <algorithm>

#include "reel/core/base/map_each.h"
#include "reel/core/dispatch/no_grad.h"

namespace reel::cli {
namespace {

// A turn takes no more requests once it has this many, or inputs of this many numbers.
constexpr int kRequestsToATurn = 32;
constexpr std::int64_t kNumbersToATurn = 1 << 18;

constexpr std::size_t kBytesToANumber = 32;  // As JSON, with its label.

std::vector<Array> as_answer(const TensorList& outputs) {
  std::int64_t numbers = 0;
  for (const Tensor& output : outputs) {
    // An empty list takes room too.
    std::int64_t lists = 1;
    for (const std::int64_t extent : output.shape())
      lists = std::min(lists * std::clamp<std::int64_t>(extent, 1, kMostOutputNumbers + 1),
                       kMostOutputNumbers + 1);
    numbers += lists;
  }
  if (numbers > kMostOutputNumbers)
    throw Refusal(kTooLarge, "an answer may have ", kMostOutputNumbers,
                  " numbers; send less at once");
  return internal::map_each(outputs, Array::of);
}

}  // namespace

Batcher::Batcher(BatchedModel model, std::size_t max_queue)
    : model_(std::move(model)),
      max_queue_(max_queue),
      thread_([this](const std::stop_token& stop) { work(stop); }) {}

std::vector<Array> Batcher::operator()(const std::function<TensorList()>& inputs,
                                       const Reserve& reserve) {
  std::future<std::vector<Array>> promised;
  {
    const std::scoped_lock lock(mutex_);
    if (waiting_.size() >= max_queue_)
      throw Refusal(kBusy, max_queue_, " requests are waiting already (--max-queue); try again");
    promised = waiting_.emplace_back(&inputs).outputs.get_future();
  }
  arrived_.notify_one();
  std::vector<Array> outputs = promised.get();
  for (const Array& output : outputs) reserve(output.type.count() * kBytesToANumber);
  return outputs;
}

void Batcher::work(const std::stop_token& stop) {
  const NoGrad no_grad;
  while (!stop.stop_requested()) {
    for (Group& group : next_groups(stop)) run(group.jobs, group.inputs);
  }
}

std::vector<Batcher::Group> Batcher::next_groups(const std::stop_token& stop) {
  std::vector<Group> groups;
  std::int64_t numbers = 0;
  for (int taken = 0; taken < kRequestsToATurn && numbers < kNumbersToATurn; ++taken) {
    std::unique_lock lock(mutex_);
    if (taken == 0) arrived_.wait(lock, stop, [&] { return !waiting_.empty(); });
    if (waiting_.empty()) break;
    Job job = std::move(waiting_.front());
    waiting_.pop_front();
    lock.unlock();
    TensorList inputs;
    try {
      inputs = (*job.inputs)();
    } catch (...) {
      job.outputs.set_exception(std::current_exception());
      continue;
    }
    for (const Tensor& input : inputs) numbers += input.size();
    auto group = std::ranges::find_if(
        groups, [&](const Group& each) { return model_.can_join(each.inputs[0], inputs); });
    if (group == groups.end()) group = groups.emplace(group);
    group->jobs.push_back(std::move(job));
    group->inputs.push_back(std::move(inputs));
  }
  return groups;
}

// Where several fail together, each is run by itself, so that one's fault is no other's.
void Batcher::run(std::span<Job> jobs, std::span<const TensorList> inputs) const {
  std::vector<std::vector<Array>> answers;
  try {
    answers = internal::map_each(model_.run(inputs), as_answer);
  } catch (...) {
    if (jobs.size() == 1) return jobs[0].outputs.set_exception(std::current_exception());
    for (std::size_t i = 0; i < jobs.size(); ++i) run(jobs.subspan(i, 1), inputs.subspan(i, 1));
    return;
  }
  for (std::size_t i = 0; i < jobs.size(); ++i) jobs[i].outputs.set_value(std::move(answers[i]));
}

}  // namespace reel::cli
