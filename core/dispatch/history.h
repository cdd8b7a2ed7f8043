#pragma once

#include <functional>
#include <span>
#include <utility>

#include "reel/core/ir/op.h"
#include "reel/core/tensor/origin.h"
#include "reel/core/tensor/tensor_data.h"

namespace reel::internal {

// One step of history. It holds data, from which the op's derivative rule makes more ops.
class Entry : public Origin {
 public:
  // Gives each of `results` a new entry as its origin, if its dtype can have a gradient.
  static void attach(const Op& op, const Attributes& attributes, std::span<const Tensor> inputs,
                     std::span<Tensor> results);

  // Null in a CustomEntry.
  const Op* op() const { return op_; }
  const Attributes& attributes() const { return attributes_; }
  std::span<const Tensor> inputs() const { return inputs_; }
  const Tensor& input(std::size_t i) const { return inputs_[i]; }

  std::size_t result_count() const { return results_.size(); }
  Tensor result(std::size_t i = 0) const;
  Tensors results() const;

 protected:
  Entry(const Op* op, const Attributes& attributes, std::span<const Tensor> inputs,
        std::span<const Tensor> results);

 private:
  void destroy() noexcept override;

  const Op* op_;
  Attributes attributes_;
  Tensors inputs_;
  SmallVector<Ref<TensorData>, 1> results_;  // Without their history, which would be a cycle.
  Entry* next_to_destroy_ = nullptr;
};

// A step whose derivative a caller wrote.
class CustomEntry final : public Entry {
 public:
  // Maps the gradient of the result to those of the inputs, or at least the wanted ones. An
  // undefined one is zero.
  using Pullback = std::function<Tensors(const Entry& entry, const Tensor& incoming,
                                         std::span<const bool> wanted)>;

  // The values of `result`, with a history that leads to `inputs` through `pullback`.
  static Tensor attach(std::span<const Tensor> inputs, const Tensor& result, Pullback pullback);

  const Pullback& pullback() const { return pullback_; }

 private:
  CustomEntry(std::span<const Tensor> inputs, const Tensor& result, Pullback pullback)
      : Entry(nullptr, {}, inputs, {&result, 1}), pullback_(std::move(pullback)) {}

  Pullback pullback_;
};

}  // namespace reel::internal
