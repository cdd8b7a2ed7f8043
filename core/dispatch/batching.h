#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "reel/core/dispatch/context.h"
#include "reel/core/ir/op.h"

// How `vmap` works. The mapped function sees tensors that stand for one example and have no
// storage. Each holds the values of all the examples, along a new first axis, and the dispatcher
// turns an op on them into ops on those. Both kinds of tensor keep history: that of the examples
// serves a `grad` inside the vmap, and that of the batches one outside it.
namespace reel::internal {

// One call of a vmap.
struct BatchLevel final : Counted {
  std::int64_t size = 0;
  int depth = 0;  // How many others are running around it.
  const BatchLevel* outer = nullptr;
  bool is_running = true;
};

// What a tensor that stands for one example holds.
struct Examples final : Counted {
  Examples(const BatchLevel& owner, Tensor all);

  Ref<BatchLevel> level;
  Tensor values;
};

// Runs a vmap over `size` examples on this thread for as long as it lives.
class BatchScope {
 public:
  explicit BatchScope(std::int64_t size);
  ~BatchScope() { level_->is_running = false; }
  BatchScope(const BatchScope&) = delete;
  BatchScope& operator=(const BatchScope&) = delete;

  const BatchLevel& level() const { return *level_; }

 private:
  Ref<BatchLevel> level_;
  ScopedValue<const BatchLevel*> innermost_;
  ScopedValue<int> count_;
};

// The innermost vmap over whose examples any of `tensors` varies, or null. Throws kTrace, in the
// name of `user`, if one of them has outlived its vmap.
const BatchLevel* innermost_level(std::span<const Tensor> tensors, std::string_view user);

bool varies_over(const BatchLevel& level, const Tensor& x);

// The tensor that stands for each slice of `batch` along its first axis.
Tensor as_example(const BatchLevel& level, const Tensor& batch);

// The reverse. A tensor that does not vary is repeated, with no copy.
Tensor as_batch(const BatchLevel& level, const Tensor& x);

// An op applied to every example at once: what a batching rule sees. The rule returns the results
// with the batch axis first, or none to have the op decomposed instead. A result that the examples
// share, and that needs no gradient, may lack that axis.
struct BatchCall {
  const Op& op;
  const Attributes& attributes;
  const BatchLevel& level;
  std::span<const Tensor> examples;
  const Types& results;  // Of one example.

  bool varies(std::size_t i) const { return varies_over(level, examples[i]); }
  Tensor batch(std::size_t i) const { return as_batch(level, examples[i]); }
  Tensors batches() const;

  // `shape` behind the batch axis.
  Shape batched(Shape shape) const;
};

// The rule of an op for which one more leading axis makes no difference.
Tensors batch_leading_axes(const BatchCall& call);

// The rule of an op whose first attribute is an axis, or a list of them.
Tensors batch_shifting_axes(const BatchCall& call);

// The results for one example, or none if the op has to be decomposed.
Tensors apply_batched(const BatchCall& call);

}  // namespace reel::internal
