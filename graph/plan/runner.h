#pragma once

#include <memory>
#include <span>
#include <vector>

#include "reel/core/ir/function.h"
#include "reel/graph/plan/plan.h"

namespace reel::internal {

// Optimises and plans a graph once, then binds each call's tensors to the plan's buffers.
class Runner {
 public:
  explicit Runner(const Function& graph);

  // The inputs must have the graph's types. If this throws, no Variable has changed.
  SmallVector<Tensor, 4> run(std::span<const Tensor> inputs) const;

  const Plan& plan() const { return *plan_; }
  std::int64_t arena_bytes() const { return executable_->arena_bytes(); }

 private:
  struct Binding {
    Ref<VariableState> state;
    bool is_written;
  };

  std::shared_ptr<const Plan> plan_;
  std::vector<Draw> draws_;
  std::vector<Binding> variables_;
  std::vector<Tensor> constants_;
  std::vector<TensorType> outputs_;
  std::unique_ptr<Executable> executable_;
};

}  // namespace reel::internal
