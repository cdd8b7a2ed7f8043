#pragma once

#include <cstdint>
#include <iterator>
#include <memory>
#include <utility>

#include "reel/training/data/dataset.h"
#include "reel/training/parallel/process_group.h"

namespace reel::data {

// For Loader.
struct LoaderOptions {
  std::int64_t batch = 64;
  bool shuffle = false;    // Into another order each epoch.
  std::uint64_t seed = 0;  // Decides that order, and any random draws that the data set makes.
  bool drop_last = false;  // Whether to leave out a last batch that is short.
  // How many batches a thread of its own may make ahead. 0 is best for tensors that are in memory.
  int prefetch = 2;
};

// All that a Loader needs in order to carry on. Both count from 0.
struct LoaderPosition {
  std::int64_t epoch = 0;
  std::int64_t batch = 0;

  bool operator==(const LoaderPosition&) const = default;
};

// Goes through a data set in batches, epoch after epoch. What a batch holds depends only on the
// options and its position. Copies share the position, and one thread at a time may use them.
//
//   for (const auto& [input, target] : loader) ...  // what is left of the present epoch
//
// Where the batches are not a tensor and a tensor, name their types: `loader.of<Input, Target>()`.
class Loader {
 public:
  explicit Loader(Shared<internal::AnyDataset> dataset, const LoaderOptions& options = {});

  // A Loader of the same data set at the same position, which it does not share.
  Loader clone() const;

  // What it was made from. The first is for a data set of tensors, and the second gives its size.
  const Dataset& dataset() const;
  std::int64_t examples() const;
  const LoaderOptions& options() const;

  // The number of batches in an epoch.
  std::int64_t size() const;

  // The next batch, which is the first of the next epoch after the last of this one. What the data
  // set throws comes out here, and leaves the position as it was.
  template <typename Input = Tensor, typename Target = Tensor>
  BatchOf<Input, Target> next() const {
    return next<Input, Target>(ProcessGroup());
  }
  // This rank's shard of it, which may have no rows. It fetches those examples, or else one to
  // learn their shape, with random draws of the rank's own.
  template <typename Input = Tensor, typename Target = Tensor>
  BatchOf<Input, Target> next(const ProcessGroup& group) const {
    constexpr const char* kTaker = "Loader: the loop over its batches";
    const internal::AnyBatch batch = next_any(group);
    return {batch.input.as<Input>(kTaker), batch.target.as<Target>(kTaker)};
  }
  internal::AnyBatch next_any(const ProcessGroup& group) const;

  // Of the batch that comes next.
  LoaderPosition position() const;
  void seek(const LoaderPosition& position) const;

  // For a range-based `for`.
  template <typename Input, typename Target>
  class Epoch;
  template <typename Input, typename Target = Tensor>
  Epoch<Input, Target> of() const {
    return Epoch<Input, Target>(*this);
  }

  template <typename Input, typename Target>
  class Iterator {
   public:
    explicit Iterator(const Loader& loader)
        : loader_(&loader), batch_(loader.next<Input, Target>()) {}

    const BatchOf<Input, Target>& operator*() const { return batch_; }
    Iterator& operator++() {
      if (loader_->position().batch == 0) {
        loader_ = nullptr;
      } else {
        batch_ = loader_->next<Input, Target>();
      }
      return *this;
    }
    bool operator==(std::default_sentinel_t) const { return loader_ == nullptr; }

   private:
    const Loader* loader_;
    BatchOf<Input, Target> batch_;
  };
  Iterator<Tensor, Tensor> begin() const { return Iterator<Tensor, Tensor>(*this); }
  static std::default_sentinel_t end() { return {}; }

 private:
  class State;
  std::shared_ptr<State> state_;
};

// What is left of a Loader's present epoch, as batches of these types.
template <typename Input, typename Target>
class Loader::Epoch {
 public:
  explicit Epoch(Loader loader) : loader_(std::move(loader)) {}

  Iterator<Input, Target> begin() const { return Iterator<Input, Target>(loader_); }
  static std::default_sentinel_t end() { return {}; }

 private:
  Loader loader_;
};

}  // namespace reel::data
