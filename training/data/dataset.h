#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "reel/core/tensor/tensor.h"
#include "reel/training/any_value.h"

namespace reel::internal {

// What a Loader needs of a data set, whatever its examples are.
class AnyDataset {
 public:
  virtual ~AnyDataset() = default;

  // How many examples there are.
  virtual std::int64_t size() const = 0;
  virtual AnyBatch any_batch(std::span<const std::int64_t> indices) const = 0;
};

// Stacks each tensor of the examples that have these indices. All else in them must agree.
AnyBatch stack_examples(const std::vector<AnyBatch>& examples,
                        std::span<const std::int64_t> indices);

// Tensors with a row to each example.
class TensorRows {
 public:
  explicit TensorRows(const AnyBatch& whole);

  std::int64_t size() const { return size_; }
  AnyBatch one(std::int64_t index) const;
  AnyBatch some(std::span<const std::int64_t> indices) const;

 private:
  AnyBatch whole_;
  std::int64_t size_;
};

// `from[i]` for each i of `indices`, and the same check against a size. Both throw kIndex.
std::vector<std::int64_t> picked(const std::vector<std::int64_t>& from,
                                 std::span<const std::int64_t> indices);
void check_example_numbers(std::span<const std::int64_t> indices, std::int64_t size);

}  // namespace reel::internal

// An input and a target may each be anything that `compile` takes, such as a struct of tensors. The
// names without "Of" are for a tensor and a tensor.
namespace reel::data {

// What a model takes, and what it should give.
template <typename Input, typename Target>
struct ExampleOf {
  Input input;
  Target target;
};
using Example = ExampleOf<Tensor, Tensor>;

// Several examples together, as by stacking each tensor along a new first axis.
template <typename Input, typename Target>
struct BatchOf {
  Input input;
  Target target;
};
using Batch = BatchOf<Tensor, Tensor>;

// Examples by number. Implement `size` and `get`, which a Loader may call on a thread of its own.
template <typename Input, typename Target>
class DatasetOf : public internal::AnyDataset {
 public:
  using Dataset = DatasetOf;  // So that a derived type can name its base by the short name.
  using InputType = Input;
  using TargetType = Target;

  virtual ExampleOf<Input, Target> get(std::int64_t index) const = 0;

  // Stacks what `get` gives. Override it to pad sequences, to join graphs, or to be faster.
  virtual BatchOf<Input, Target> get_batch(std::span<const std::int64_t> indices) const {
    std::vector<internal::AnyBatch> examples;
    examples.reserve(indices.size());
    for (const std::int64_t index : indices) examples.push_back(erased(get(index)));
    return typed<BatchOf>(internal::stack_examples(examples, indices));
  }

  internal::AnyBatch any_batch(std::span<const std::int64_t> indices) const final {
    return erased(get_batch(indices));
  }

 protected:
  template <template <typename, typename> typename Pair>
  static Pair<Input, Target> typed(const internal::AnyBatch& pair) {
    return {pair.input.as<Input>("Dataset"), pair.target.as<Target>("Dataset")};
  }

 private:
  static internal::AnyBatch erased(const auto& pair) {
    return {internal::AnyValue::of(pair.input), internal::AnyValue::of(pair.target)};
  }
};
using Dataset = DatasetOf<Tensor, Tensor>;

// Any data set that derives from `Base`, held by value or by shared pointer. Copies share it.
template <typename Base>
class Shared {
 public:
  template <std::derived_from<Base> Type>
  Shared(Type dataset) : dataset_(std::make_shared<Type>(std::move(dataset))) {}
  template <std::derived_from<Base> Type>
  Shared(std::shared_ptr<Type> dataset) : dataset_(std::move(dataset)) {}
  template <std::derived_from<Base> Type>
  Shared(const Shared<Type>& other) : dataset_(other.dataset_) {}

  const Base& operator*() const { return *dataset_; }
  const Base* operator->() const { return dataset_.get(); }

 private:
  template <typename Other>
  friend class Shared;

  std::shared_ptr<const Base> dataset_;
};
using SharedDataset = Shared<Dataset>;

// The rows of some tensors, whose first axes all agree.
template <typename Input, typename Target>
class TensorDatasetOf : public DatasetOf<Input, Target> {
 public:
  using TensorDataset = TensorDatasetOf;

  TensorDatasetOf(const Input& inputs, const Target& targets)
      : rows_({internal::AnyValue::of(inputs), internal::AnyValue::of(targets)}) {}

  std::int64_t size() const override { return rows_.size(); }
  ExampleOf<Input, Target> get(std::int64_t index) const override {
    return this->template typed<ExampleOf>(rows_.one(index));
  }
  BatchOf<Input, Target> get_batch(std::span<const std::int64_t> indices) const override {
    return this->template typed<BatchOf>(rows_.some(indices));
  }

 private:
  internal::TensorRows rows_;
};
using TensorDataset = TensorDatasetOf<Tensor, Tensor>;

// Some examples of another data set.
template <typename Input, typename Target>
class SubsetOf : public DatasetOf<Input, Target> {
 public:
  using Subset = SubsetOf;

  SubsetOf(Shared<DatasetOf<Input, Target>> whole, std::vector<std::int64_t> indices)
      : whole_(std::move(whole)), indices_(std::move(indices)) {
    internal::check_example_numbers(indices_, whole_->size());
  }

  std::int64_t size() const override { return std::ssize(indices_); }
  ExampleOf<Input, Target> get(std::int64_t index) const override {
    return whole_->get(internal::picked(indices_, {&index, 1})[0]);
  }
  BatchOf<Input, Target> get_batch(std::span<const std::int64_t> indices) const override {
    return whole_->get_batch(internal::picked(indices_, indices));
  }

 private:
  Shared<DatasetOf<Input, Target>> whole_;
  std::vector<std::int64_t> indices_;
};
template <typename Whole>
SubsetOf(Whole, std::vector<std::int64_t>)
    -> SubsetOf<typename Whole::InputType, typename Whole::TargetType>;
using Subset = SubsetOf<Tensor, Tensor>;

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
