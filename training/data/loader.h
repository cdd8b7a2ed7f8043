#pragma once

#include <cstdint>
#include <iterator>
#include <memory>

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
class Loader {
 public:
  explicit Loader(SharedDataset dataset, const LoaderOptions& options = {});

  // A Loader of the same data set at the same position, which it does not share.
  Loader clone() const;

  // What it was made from.
  const Dataset& dataset() const;
  const LoaderOptions& options() const;

  // The number of batches in an epoch.
  std::int64_t size() const;

  // The next batch, which is the first of the next epoch after the last of this one. What the data
  // set throws comes out here, and leaves the position as it was.
  Batch next() const;
  // This rank's shard of it, which may have no rows. It fetches those examples, or else one to
  // learn their shape, with random draws of the rank's own.
  Batch next(const ProcessGroup& group) const;

  // Of the batch that comes next.
  LoaderPosition position() const;
  void seek(const LoaderPosition& position) const;

  // For a range-based `for`.
  class Iterator {
   public:
    const Batch& operator*() const { return batch_; }
    Iterator& operator++();
    bool operator==(std::default_sentinel_t) const { return loader_ == nullptr; }

   private:
    friend class Loader;
    explicit Iterator(const Loader& loader) : loader_(&loader), batch_(loader.next()) {}

    const Loader* loader_;
    Batch batch_;
  };
  Iterator begin() const { return Iterator(*this); }
  static std::default_sentinel_t end() { return {}; }

 private:
  class State;
  std::shared_ptr<State> state_;
};

}  // namespace reel::data
