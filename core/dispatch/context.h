#pragma once

#include <span>
#include <string_view>

#include "reel/core/base/scoped_value.h"
#include "reel/core/ir/recorder.h"

namespace reel::internal {

struct BatchLevel;
class Entry;
class LiveMarks;
class StateObserver;
class ValueWatcher;

// All that changes what an op means on one thread. Nesting has one rule: a scope gives a member
// another value through a ScopedValue, and the earlier value returns when the scope ends.
struct Context {
  // Whether ops leave history.
  bool keeps_history = true;
  // Whether a NoGrad has begun since the recorder did, and so belongs to what is being recorded.
  bool records_no_grad = false;
  // Whether a transform such as `grad` is running. Compiled functions then run their bodies, so
  // that it can see their ops.
  bool in_transform = false;
  // What the running transforms differentiate with respect to, from the innermost outwards.
  const LiveMarks* marks = nullptr;

  // The innermost vmap, and how many are running. The first `hidden_levels` began outside the
  // Function that is being traced, which takes their examples for ordinary tensors.
  const BatchLevel* level = nullptr;
  int level_count = 0;
  int hidden_levels = 0;

  // What hears of each op, such as a Tape or a trace.
  Recorder* recorder = nullptr;
  // Whether a trace holds only what the device has kernels for, as eager code runs only that.
  bool legalizes = false;
  // Whether the trace is one of several at different sizes, whose ops must be the same.
  bool is_probing = false;
  // How many hand-written derivatives are being traced, one inside another.
  int rule_depth = 0;
  // What hears of each use of a Variable or a Generator, from the innermost outwards.
  StateObserver* observer = nullptr;
  // What products, convolutions and attention round f32 operands to, for mixed precision.
  DType product_dtype = DType::kF32;
  // Where the modules' flags are kept, if the thread has its own.
  const EvalMode* eval_mode = nullptr;

  // What looks at the values of each op, as a NanCheck does. Compiled functions then run their
  // bodies.
  ValueWatcher* watcher = nullptr;
  // The op whose gradient reverse mode is computing, which a watcher reports.
  const Entry* differentiated = nullptr;
};

// The calling thread's Context.
extern constinit thread_local Context context;

inline bool is_tracing() { return context.recorder != nullptr && context.recorder->is_tracing(); }

// Throws kTrace while tracing, for an action that a graph cannot repeat.
void forbid_while_tracing(std::string_view action);

// Sets the thread's recorder for as long as it lives.
struct RecorderScope : ScopedValue<Recorder*> {
  explicit RecorderScope(Recorder* recorder) : ScopedValue(context.recorder, recorder) {}
};

// Begins a trace into `recorder`, which nothing that began outside it has a part in.
class TraceScope {
 public:
  explicit TraceScope(Recorder& recorder) : recorder_(&recorder) {}

 private:
  RecorderScope recorder_;
  ScopedValue<bool> no_grad_{context.records_no_grad, false};
  ScopedValue<bool> legalizes_{context.legalizes, false};
  ScopedValue<const BatchLevel*> level_{context.level, nullptr};
  ScopedValue<int> hidden_{context.hidden_levels, context.level_count};
};

// Sets whether the thread's ops leave history.
struct HistoryScope : ScopedValue<bool> {
  explicit HistoryScope(bool keeps) : ScopedValue(context.keeps_history, keeps) {}
};

// Sets the dtype in which the thread multiplies f32 matrices.
struct PrecisionScope : ScopedValue<DType> {
  explicit PrecisionScope(DType dtype) : ScopedValue(context.product_dtype, dtype) {}
};

// Marks the extent of a transform.
struct TransformScope : ScopedValue<bool> {
  TransformScope() : ScopedValue(context.in_transform, true) {}
};

// Looks at the values that its thread computes.
class ValueWatcher {
 public:
  virtual void after_op(const Op& op, std::span<const Tensor> inputs,
                        std::span<const Tensor> results) = 0;
  // Before a tensor is read, stored or handed to the user. `role` says which it is, for an error.
  virtual void before_escape(const Tensor& tensor, std::string_view role) = 0;

 protected:
  ~ValueWatcher() = default;
};

// Shows the tensor to the thread's watcher, if it has one. The parts of `role` are joined.
template <typename... Parts>
void watch_escape(const Tensor& tensor, const Parts&... role) {
  if (context.watcher != nullptr) [[unlikely]]
    context.watcher->before_escape(tensor, to_text(role...));
}

// Hears how its thread uses Variables and Generators, eagerly, traced or compiled, from its
// construction until it stops or is destroyed.
class StateObserver {
 public:
  StateObserver(const StateObserver&) = delete;
  StateObserver& operator=(const StateObserver&) = delete;

  virtual void on_new(const Variable& /*variable*/) {}
  virtual void on_use(const Variable& /*variable*/) {}
  virtual void on_use_with_history(const Variable& /*variable*/) {}
  virtual void before_assignment(const Variable& /*variable*/) {}
  virtual void before_draw(const Generator& /*generator*/) {}

  // Calls one of those on each of the thread's observers.
  template <typename State>
  static void notify(void (StateObserver::*event)(const State&), const State& state) {
    for (StateObserver* each = context.observer; each != nullptr; each = each->outer_)
      (each->*event)(state);
  }

 protected:
  StateObserver() : outer_(std::exchange(context.observer, this)) {}
  virtual ~StateObserver() { stop_observing(); }

  // Only the thread's innermost observer can stop.
  void stop_observing() {
    if (context.observer == this) context.observer = outer_;
  }

 private:
  StateObserver* outer_;
};

}  // namespace reel::internal
