#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "reel/autograd/leaves.h"
#include "reel/core/ir/builder.h"
#include "reel/core/tensor/origin.h"

namespace reel::internal {

// What a trace assumed of the world outside its arguments.
class Guards {
 public:
  explicit Guards(const Builder& builder);

  // Whether the trace still holds. If not, and `reason` is given, it says why.
  bool hold(std::string* reason = nullptr) const;

 private:
  struct VariableGuard {
    Ref<VariableState> state;
    DType dtype;
    Device device;
    bool trainable;
  };

  std::vector<VariableGuard> variables_;
  std::vector<FlagValue> flags_;
  bool grad_enabled_;
};

// All that a trace knows of a tensor argument.
struct ArgumentType {
  TensorType type;
  Device device = Device::cpu();
  bool has_history = false;
};

struct Trace {
  Function graph;
  Guards guards;
  std::vector<FlagValue> flags_set;
  Leaves results;  // Their tensors are traced, and show only which results have history.
};

// Makes the history of `tensors[i]` end at the edge of a compiled function.
void cut_history(std::span<Tensor> tensors, std::size_t i, CompiledOrigin::Side side);

// Runs `f` on traced tensors of the given types, in place of the tensors of `arguments`. Nothing is
// computed, and no Variable, flag or Generator changes.
Trace trace_function(const FlatFunction& f, Leaves arguments,
                     const std::vector<ArgumentType>& types);

}  // namespace reel::internal
