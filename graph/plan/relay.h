#pragma once

#include <memory>
#include <vector>

#include "reel/graph/plan/runner.h"

namespace reel::internal {

// Runs a graph that lies on several devices, as plans for each with the moves between them.
class Relay {
 public:
  Relay(const Function& optimized, Workspace& workspace);

  // Takes the graph's inputs and then its draws.
  SmallVector<Tensor, 4> run(std::span<const Tensor> arguments, ProfileLog* log) const;

 private:
  // A plan, or with no runner a move to its device.
  struct Leg {
    Device device;
    ValueIds inputs;
    ValueIds outputs;
    std::unique_ptr<Runner> runner;
    ValueIds spent;  // The values that nothing after it needs.
  };

  std::size_t value_count_;
  ValueIds arguments_;
  ValueIds outputs_;
  std::vector<Device> devices_;
  std::vector<Leg> legs_;
  std::size_t first_writer_;  // The first leg that writes a Variable.
};

}  // namespace reel::internal
