#pragma once

#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

#include "reel/autograd/gradients.h"
#include "reel/core/base/handle.h"

namespace reel {
namespace internal {
struct LBFGSState;
}  // namespace internal

namespace optim {

// For LBFGS.
struct LBFGSOptions {
  double learning_rate = 1;
  int max_iterations = 20;  // To a step.
  int max_evaluations = 0;  // To a step. 0 stands for a quarter more than the iterations.
  double gradient_tolerance = 1e-7;
  double change_tolerance = 1e-9;
  int history = 100;
  bool strong_wolfe = false;  // Whether each move's length comes from a line search.
};

// Limited-memory BFGS, as PyTorch defines it, for f32 or f64 parameters on one device. A step reads
// values to decide what to do next, so compile the function that it is given, and not the step.
class LBFGS {
 public:
  explicit LBFGS(const std::vector<Variable>& parameters, const LBFGSOptions& options = {});

  // Calls `loss` as often as it needs, and returns its value from before the step. A move to where
  // the loss is not finite is taken back.
  Tensor step(const std::function<Tensor()>& loss) const;
  // The same for a function that gives the gradients too, as a compiled one must.
  Tensor step(const std::function<std::pair<Tensor, Gradients>()>& loss_and_gradients) const;

  // Those that it moves.
  const std::vector<Variable>& parameters() const;

  // The settings and the history.
  std::vector<NamedVariable> variables() const;

 private:
  internal::Handle<internal::LBFGSState> state_;
};

}  // namespace optim
}  // namespace reel
