#pragma once

#include <functional>
#include <span>
#include <utility>

#include "reel/core/base/handle.h"
#include "reel/core/ir/op.h"
#include "reel/core/tensor/tensor_data.h"

namespace reel::internal {

// Where a tensor with history came from. The tensors that point here are all that keeps it alive.
class Origin : public HandleState {
 public:
  enum class Kind : std::uint8_t {
    kEntry,     // An op.
    kVariable,  // A trainable Variable.
    kCompiled,  // A compiled call, which keeps nothing that a gradient could be made from.
    kMapped,    // An argument of vmap, whose history is that of the whole batch.
  };

  explicit Origin(Kind kind);
  Kind kind() const { return kind_; }

  // When an op or a compiled call made it, and 0 for the other kinds. An origin cannot lead to one
  // of a later epoch, so a search for that may stop here.
  std::uint64_t epoch() const { return epoch_; }
  static std::uint64_t start_epoch();  // Returns the new one.

  static Ref<Origin> compiled() { return make_ref<Origin>(Kind::kCompiled); }
  static const Ref<Origin>& mapped();

  // History never changes, so clones share it.
  Ref<HandleState> duplicate() override { return Ref<HandleState>(this); }

 private:
  Kind kind_;
  std::uint64_t epoch_;
};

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

// Marks the extent of a transform such as `grad`, inside which compiled functions run eagerly so
// that it can see their ops.
class TransformScope {
 public:
  TransformScope();
  ~TransformScope();
  TransformScope(const TransformScope&) = delete;
  TransformScope& operator=(const TransformScope&) = delete;

  static bool active();
};

}  // namespace reel::internal
