#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "reel/core/tensor/tensor.h"

namespace reel::data {

// What a model takes, and what it should give.
struct Example {
  Tensor input;
  Tensor target;
};

// Examples stacked along a new first axis.
struct Batch {
  Tensor input;
  Tensor target;
};

// Examples by number. Implement `size` and `get`, which a Loader may call on a thread of its own.
class Dataset {
 public:
  virtual ~Dataset() = default;

  // How many there are, and one of them.
  virtual std::int64_t size() const = 0;
  virtual Example get(std::int64_t index) const = 0;

  // Stacks what `get` gives. Override it to pad sequences, or to do the same faster.
  virtual Batch get_batch(std::span<const std::int64_t> indices) const;
};

// Any Dataset, held by value or by shared pointer. Copies share it.
class SharedDataset {
 public:
  template <std::derived_from<Dataset> Type>
  SharedDataset(Type dataset) : dataset_(std::make_shared<Type>(std::move(dataset))) {}
  template <std::derived_from<Dataset> Type>
  SharedDataset(std::shared_ptr<Type> dataset) : dataset_(std::move(dataset)) {}

  const Dataset& operator*() const { return *dataset_; }
  const Dataset* operator->() const { return dataset_.get(); }

 private:
  std::shared_ptr<const Dataset> dataset_;
};

// The rows of two tensors, whose first axes agree.
class TensorDataset : public Dataset {
 public:
  TensorDataset(const Tensor& inputs, const Tensor& targets);

  std::int64_t size() const override { return inputs_.size(0); }
  Example get(std::int64_t index) const override { return {inputs_[index], targets_[index]}; }
  Batch get_batch(std::span<const std::int64_t> indices) const override;

 private:
  Tensor inputs_;
  Tensor targets_;
};

// Some examples of another data set.
class Subset : public Dataset {
 public:
  Subset(SharedDataset whole, std::vector<std::int64_t> indices);

  std::int64_t size() const override { return std::ssize(indices_); }
  Example get(std::int64_t index) const override;
  Batch get_batch(std::span<const std::int64_t> indices) const override;

 private:
  std::int64_t place_of(std::int64_t index) const;

  SharedDataset whole_;
  std::vector<std::int64_t> indices_;
};

// The numbers below `count` in an order that the seed and the round alone decide.
std::vector<std::int64_t> permutation(std::int64_t count, std::uint64_t seed,
                                      std::uint64_t round = 0);

// The numbers of the examples to train on, and to test on.
struct Split {
  std::vector<std::int64_t> train;
  std::vector<std::int64_t> test;
};

// Holds out a share of the numbers below `count`, with at least one on each side. Both are sorted.
Split random_split(std::int64_t count, double test_share, std::uint64_t seed = 0);

}  // namespace reel::data
