#include "reel/training/data/loader.h"

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <exception>
#include <mutex>
#include <numeric>
#include <thread>

#include "reel/core/base/fail.h"
#include "reel/core/base/platform/after_fork.h"
#include "reel/core/ops/slicing.h"
#include "reel/training/parallel/shard.h"

namespace reel::data {
namespace {

using namespace internal;

// Each batch has its own stretch of the seed's draws, which no model or shuffle reaches.
constexpr std::uint64_t kFirstBatchDraw = std::uint64_t{1} << 63;
constexpr int kDrawBitsToABatch = 24;

// Makes batches by their number, which counts on through the epochs.
class BatchMaker {
 public:
  BatchMaker(Shared<AnyDataset> dataset, const LoaderOptions& options)
      : dataset_(std::move(dataset)), options_(options), examples_(dataset_->size()) {
    if (options.batch < 1 || options.prefetch < 0) {
      fail(ErrorKind::kInvalidArgument, "Loader: batch is ", options.batch, " and prefetch ",
           options.prefetch, ", expected at least 1 and 0");
    }
    size_ =
        examples_ / options.batch + (options.drop_last || examples_ % options.batch == 0 ? 0 : 1);
    if (size_ < 1) {
      fail(ErrorKind::kInvalidArgument, "Loader: ", examples_, " examples make no batch of ",
           options.batch);
    }
  }

  const Shared<AnyDataset>& dataset() const { return dataset_; }
  const LoaderOptions& options() const { return options_; }
  std::int64_t size() const { return size_; }

  AnyBatch make(std::int64_t number, const Shard& shard) {
    if (epoch_ != number / size_) arrange(number / size_);
    const ShardDraws draws(shard, options_.seed,
                           kFirstBatchDraw | static_cast<std::uint64_t>(number)
                                                 << kDrawBitsToABatch);
    const std::int64_t first = number % size_ * options_.batch;
    const auto [offset, count] = shard.of(std::min(options_.batch, examples_ - first));
    if (count > 0) return dataset_->any_batch(std::span(order_).subspan(first + offset, count));
    // Only an example shows what shape no examples have.
    const AnyBatch one = dataset_->any_batch(std::span(order_).subspan(first, 1));
    const auto emptied = [](const Tensor& x) { return x.rank() > 0 ? slice(x, 0, 0, 0) : x; };
    return {one.input.with(emptied), one.target.with(emptied)};
  }

  // For a child of `fork`, in which a thread that is gone may have been changing the order.
  void abandon_order() {
    std::construct_at(&order_);
    epoch_ = -1;
  }

 private:
  void arrange(std::int64_t epoch) {
    if (options_.shuffle) {
      order_ = permutation(examples_, options_.seed, epoch);
    } else {
      order_.resize(examples_);
      std::iota(order_.begin(), order_.end(), 0);
    }
    epoch_ = epoch;
  }

  Shared<AnyDataset> dataset_;
  LoaderOptions options_;
  std::int64_t examples_;
  std::int64_t size_;
  std::int64_t epoch_ = -1;
  std::vector<std::int64_t> order_;
};

// A thread that makes the batches from `first` on, and stops at one that fails.
class Prefetcher {
 public:
  Prefetcher(BatchMaker& maker, std::int64_t first, const Shard& shard)
      : shard_(shard),
        thread_([this, &maker, first](const std::stop_token& stop) { run(maker, first, stop); }) {}

  const Shard& shard() const { return shard_; }

  AnyBatch take() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return !ready_.empty() || failure_; });
    if (ready_.empty()) std::rethrow_exception(failure_);
    AnyBatch batch = std::move(ready_.front());
    ready_.pop_front();
    changed_.notify_all();
    return batch;
  }

 private:
  void run(BatchMaker& maker, std::int64_t number, const std::stop_token& stop) {
    const auto has_room = [&] { return std::ssize(ready_) < maker.options().prefetch; };
    try {
      while (!stop.stop_requested()) {
        AnyBatch batch = maker.make(number++, shard_);
        std::unique_lock lock(mutex_);
        ready_.push_back(std::move(batch));
        changed_.notify_all();
        changed_.wait(lock, stop, has_room);
      }
    } catch (...) {
      const std::scoped_lock lock(mutex_);
      failure_ = std::current_exception();
      changed_.notify_all();
    }
  }

  Shard shard_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<AnyBatch> ready_;
  std::exception_ptr failure_;
  std::jthread thread_;  // Last, so that it starts after the rest and ends before it.
};

}  // namespace

class Loader::State {
 public:
  State(Shared<AnyDataset> dataset, const LoaderOptions& options)
      : maker(std::move(dataset), options) {}

  AnyBatch next(const Shard& shard) {
    if (prefetcher && prefetcher->shard() != shard) prefetcher.reset();
    if (!prefetcher && maker.options().prefetch > 0)
      prefetcher = std::make_unique<Prefetcher>(maker, number, shard);
    try {
      AnyBatch batch = prefetcher ? prefetcher->take() : maker.make(number, shard);
      ++number;
      return batch;
    } catch (...) {
      prefetcher.reset();
      throw;
    }
  }

  BatchMaker maker;
  std::int64_t number = 0;
  std::unique_ptr<Prefetcher> prefetcher;  // Started by the first batch that is asked for.

 private:
  // A child has no thread behind the prefetcher, which can be neither joined nor asked for batches.
  AfterFork after_fork_{[this] {
    if (prefetcher.release() != nullptr) maker.abandon_order();
  }};
};

Loader::Loader(Shared<AnyDataset> dataset, const LoaderOptions& options)
    : state_(std::make_shared<State>(std::move(dataset), options)) {}

Loader Loader::clone() const {
  Loader copy(state_->maker.dataset(), options());
  copy.state_->number = state_->number;
  return copy;
}

const Dataset& Loader::dataset() const {
  const auto* of_tensors = dynamic_cast<const Dataset*>(&*state_->maker.dataset());
  if (of_tensors == nullptr) {
    fail(ErrorKind::kInvalidArgument, "Loader: dataset() is for examples that are two tensors; ",
         "keep a copy of any other data set");
  }
  return *of_tensors;
}

std::int64_t Loader::examples() const { return state_->maker.dataset()->size(); }
const LoaderOptions& Loader::options() const { return state_->maker.options(); }
std::int64_t Loader::size() const { return state_->maker.size(); }

AnyBatch Loader::next_any(const ProcessGroup& group) const { return state_->next(Shard(group)); }

LoaderPosition Loader::position() const {
  return {state_->number / size(), state_->number % size()};
}

void Loader::seek(const LoaderPosition& position) const {
  std::int64_t first = 0;
  if (position.epoch < 0 || position.batch < 0 || position.batch >= size() ||
      __builtin_mul_overflow(position.epoch, 2 * size(), &first)) {
    fail(ErrorKind::kInvalidArgument, "Loader: there is no batch ", position.batch, " of epoch ",
         position.epoch, ", where an epoch has ", size());
  }
  if (position == this->position()) return;
  state_->prefetcher.reset();
  state_->number = position.epoch * size() + position.batch;
}

}  // namespace reel::data
