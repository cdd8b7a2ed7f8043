#include "reel/autograd/backward.h"

#include <absl/container/flat_hash_set.h>

#include "reel/autograd/sweeps.h"
#include "reel/core/dispatch/batching.h"
#include "reel/core/dispatch/context.h"
#include "reel/core/dispatch/no_grad.h"
#include "reel/core/tensor/variable_state.h"

namespace reel {
namespace internal {
namespace {

[[noreturn]] void fail_at_edge(const CompiledOrigin& edge) {
  const bool is_argument = edge.side == CompiledOrigin::Side::kArguments;
  fail(ErrorKind::kTrace,
       "backward: a gradient cannot cross the edge of a compiled function: ", "tensor ", edge.index,
       " of its ", is_argument ? "arguments" : "results", ", ", edge.type,
       ", was computed from trainable Variables ", is_argument ? "outside" : "inside", " it; ",
       is_argument ? "if that is data, pass it through stop_gradient() or make it under a NoGrad, "
                     "and otherwise compute it inside the function"
                   : "compile the forward pass and backward() together, or if that is data, pass "
                     "it through stop_gradient()");
}

Gradients backward_to(const Tensor& loss, absl::FunctionRef<bool(const Origin&)> is_wanted) {
  const bool in_vmap = innermost_level({&loss, 1}, "backward") != nullptr;
  if (data_of(loss).is_traced() && !in_vmap && !is_tracing()) fail_escaped("backward");
  const NoGrad no_grad;
  const Tensor seed = loss_seed("backward", loss);
  watch_escape(loss, "the loss");
  const auto is_target = [&](const Origin& origin) {
    if (origin.kind() == Origin::Kind::kCompiled)
      fail_at_edge(static_cast<const CompiledOrigin&>(origin));
    if (origin.kind() == Origin::Kind::kMapped) {
      fail(ErrorKind::kTrace, "backward: inside vmap a gradient cannot follow an argument out; ",
           "compute the argument inside, or cut it off with stop_gradient()");
    }
    if (origin.kind() == Origin::Kind::kCarried)
      static_cast<const CarriedOrigin&>(origin).has_stopped_backward = true;
    if (LiveMarks::contain(origin)) {
      fail(ErrorKind::kGradient,
           "backward: its gradients have no history, so the transform around it ",
           "cannot differentiate them; use grad() here too");
    }
    return origin.kind() == Origin::Kind::kVariable && is_wanted(origin);
  };
  Path path({&loss, 1}, is_target);
  sweep_back(path, {&loss, 1}, {&seed, 1});
  Gradients gradients;
  for (const auto& [origin, is_variable, derivatives] : path.stops()) {
    if (is_variable && !derivatives.empty())
      gradients.set(variable_of(static_cast<VariableState&>(*origin)), derivatives[0]);
  }
  for (const auto& [variable, gradient] : gradients)
    watch_escape(gradient, "the gradient of Variable \"", variable.name(), '"');
  if (gradients.empty()) {
    fail(ErrorKind::kGradient,
         "backward: the loss depends on no trainable Variable that was asked ",
         "for; look for NoGrad, stop_gradient(), value(), frozen layers or another model's "
         "optimizer");
  }
  return gradients;
}

}  // namespace

}  // namespace internal

Gradients backward(const Tensor& loss) {
  return internal::backward_to(loss, [](const internal::Origin&) { return true; });
}

Gradients backward(const Tensor& loss, const std::vector<Variable>& variables) {
  absl::flat_hash_set<const internal::Origin*> wanted;
  for (const Variable& variable : variables) wanted.insert(&internal::state_of(variable));
  return internal::backward_to(
      loss, [&](const internal::Origin& origin) { return wanted.contains(&origin); });
}

}  // namespace reel
