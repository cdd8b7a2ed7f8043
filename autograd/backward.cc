#include "reel/autograd/backward.h"

#include <absl/container/flat_hash_set.h>

#include "reel/autograd/reverse.h"
#include "reel/core/no_grad.h"
#include "reel/core/ops/creation.h"
#include "reel/core/recorder.h"
#include "reel/core/variable_state.h"

namespace reel {
namespace internal {
namespace {

Tensor seed_for(std::string_view caller, const Tensor& loss) {
  if (loss.size() != 1) {
    fail(ErrorKind::kShape, caller, ": needs a single number, not a tensor of shape ", loss.shape(),
         "; reduce it with sum() or mean()");
  }
  return ones_like(loss);
}

Gradients backward_to(const Tensor& loss, absl::FunctionRef<bool(const Origin&)> is_wanted) {
  if (data_of(loss).is_traced() && !is_tracing()) fail_escaped("backward");
  const NoGrad no_grad;
  const Tensor seed = seed_for("backward", loss);
  const auto is_target = [&](const Origin& origin) {
    if (origin.kind() == Origin::Kind::kCompiled) {
      fail(ErrorKind::kTrace, "backward: a gradient cannot cross the edge of a compiled function; ",
           "compile the forward pass and backward() together, or cut it off with stop_gradient()");
    }
    return origin.kind() == Origin::Kind::kVariable && is_wanted(origin);
  };
  Gradients gradients;
  for (const Arrival& arrival : pull_back({&loss, 1}, {&seed, 1}, is_target)) {
    gradients.set(variable_of(static_cast<VariableState&>(*arrival.target)), arrival.gradient);
  }
  if (gradients.empty()) {
    fail(ErrorKind::kGradient,
         "backward: the loss depends on no trainable Variable that was asked ",
         "for; look for NoGrad, stop_gradient(), value(), frozen layers or another model's "
         "optimizer");
  }
  return gradients;
}

}  // namespace

Tensor gradient_at(const std::function<Tensor(const Tensor&)>& f, const Tensor& x) {
  if (!is_floating(x.dtype())) {
    fail(ErrorKind::kDTypeMismatch, "grad: takes floating-point numbers, not ", x.dtype());
  }
  const TransformScope transform;
  const Tensor argument = mark(x);
  Tensor result;
  {
    const GradMode recording(true);
    result = f(argument);
  }
  const Tensor seed = seed_for("grad", result);
  const Tensor gradient = pull_back_to({&argument, 1}, {&result, 1}, {&seed, 1}).front();
  return gradient.defined() ? gradient : zeros_like(x);
}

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
