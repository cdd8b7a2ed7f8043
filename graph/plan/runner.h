#pragma once

#include <any>
#include <chrono>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "reel/core/ir/function.h"
#include "reel/graph/plan/plan.h"

namespace reel::internal {

class Prelude;
class ProfileLog;
class Relay;

// What the plans of one function share. Only one of them may be in the making at a time.
struct Workspace {
  std::map<std::string, std::any> by_device;
  std::vector<std::weak_ptr<const Prelude>> preludes;
};

// Optimises and plans a graph once, then binds each call's tensors to the plan's buffers.
class Runner {
 public:
  Runner(const Function& graph, Workspace& workspace);

  // The inputs must have the graph's types. If this throws, no Variable has changed.
  SmallVector<Tensor, 4> run(std::span<const Tensor> inputs) const;

  // These two are for a graph that lies on one device.
  const Plan& plan() const { return *plan_; }
  std::int64_t arena_bytes() const { return executable_->arena_bytes(); }

 private:
  friend class Prelude;
  friend class Relay;

  Runner() = default;
  void prepare(const Function& optimized, Workspace& workspace);
  SmallVector<Tensor, 4> run(std::span<const Tensor> inputs, ProfileLog* log) const;
  SmallVector<Tensor, 4> run_relay(std::span<const Tensor> inputs, ProfileLog* log) const;

  // All that one run of the plan needs. Once it has been made, only the plan itself can fail.
  struct BoundCall {
    BoundCall(const Runner& runner, std::span<const Tensor> inputs);

    SmallVector<const TensorData*, 512> bound;
    SmallVector<Tensor, 4> made;
    std::shared_ptr<const void> steady;
    SmallVector<Tensor, 4> outputs;
  };

  void launch(const BoundCall& call, ProfileLog* log,
              std::chrono::steady_clock::time_point start) const;

  struct Binding {
    Ref<VariableState> state;
    bool is_written;
  };

  std::shared_ptr<const Plan> plan_;
  std::shared_ptr<const Prelude> prelude_;
  std::vector<std::pair<Draw, Device>> draws_;
  std::vector<Binding> variables_;
  std::vector<Tensor> constants_;
  std::vector<TensorType> outputs_;
  std::unique_ptr<Executable> executable_;
  std::shared_ptr<const Relay> relay_;  // In place of the plan, where there are several devices.
};

}  // namespace reel::internal
