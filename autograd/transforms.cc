#include "reel/autograd/transforms.h"

#include <algorithm>

#include "reel/autograd/sweeps.h"
#include "reel/autograd/vmap.h"
#include "reel/core/dispatch/context.h"
#include "reel/core/dispatch/no_grad.h"
#include "reel/core/ops.h"

namespace reel::internal {
namespace {

void check_like(const char* transform, std::string_view role, const Leaves& given,
                const Leaves& expected) {
  if (given.tensors.size() != expected.tensors.size() || given.numbers != expected.numbers) {
    fail(ErrorKind::kInvalidArgument, transform, ": the ", role, " has ", given.tensors.size(),
         " tensors, which are not arranged as the ", expected.tensors.size(),
         " that it belongs to");
  }
  for (std::size_t i = 0; i < given.tensors.size(); ++i) {
    const TensorType& type = type_of(given.tensors[i]);
    if (const TensorType& wanted = type_of(expected.tensors[i]); type != wanted) {
      fail(mismatch_kind(type, wanted), transform, ": tensor ", i, " of the ", role, " is ", type,
           ", expected ", wanted);
    }
  }
}

// `like`, with its tensors replaced by their derivatives.
Leaves with_derivatives(Leaves like, const Tensors& derivatives) {
  for (std::size_t i = 0; i < derivatives.size(); ++i) {
    like.tensors[i] = or_zeros(derivatives[i], like.tensors[i]);
  }
  return like;
}

// A hand-written rule may be for reverse mode only.
bool has_builtin_rules_only(Path path) {
  return std::ranges::all_of(path.stops(), [](const Path::Stop& stop) {
    const Op* op = stop.entry().op();
    return stop.is_target || (op != nullptr && op->run_on_host == nullptr);
  });
}

// One tensor like `x` for each of its elements, with 1 there and 0 elsewhere.
Tensor basis_of(const Tensor& x) {
  return reshape(eye(x.size(), x.dtype(), x.device()), joined({{x.size()}, x.shape()}));
}

}  // namespace

Linearization::Linearization(const char* transform, const FlatFunction& f, const Leaves& point)
    : transform_(transform), arguments_(point) {
  if (!point.variables.empty()) {
    fail(ErrorKind::kInvalidArgument, transform,
         ": differentiates by tensors; for the gradients of ", "several Variables, use backward()");
  }
  for (Tensor& argument : arguments_.tensors) {
    check_domain(transform, Domain::kFloats, argument.dtype(), /*takes_complex=*/true);
    argument = mark(argument);
  }
  const TransformScope scope;
  const LiveMarks live(arguments_.tensors);
  const HistoryScope recording(true);
  results_ = f(arguments_);
}

Leaves Linearization::value() const {
  Leaves value = results_;
  if (!Path(results_.tensors, arguments_.tensors).needs_history({})) {
    for (Tensor& tensor : value.tensors) tensor = without_history(tensor);
  }
  return value;
}

Leaves Linearization::pull_back(const Leaves& gradients) const {
  check_like(transform_, "gradient", gradients, results_);
  const TransformScope scope;
  return with_derivatives(
      arguments_, internal::pull_back(arguments_.tensors, results_.tensors, gradients.tensors));
}

Leaves Linearization::push_forward(const Leaves& tangents) const {
  check_like(transform_, "direction", tangents, arguments_);
  const TransformScope scope;
  return with_derivatives(
      results_, internal::push_forward(arguments_.tensors, results_.tensors, tangents.tensors));
}

Leaves Linearization::gradient() const {
  if (results_.tensors.size() != 1) {
    fail(ErrorKind::kInvalidArgument, transform_, ": the function returns ",
         results_.tensors.size(), " tensors, not one; use vjp");
  }
  Leaves seed = results_;
  seed.tensors[0] = loss_seed(transform_, results_.tensors[0]);
  return pull_back(seed);
}

// A row at a time by reverse mode, or a column at a time by forward mode where there are fewer.
Tensor Linearization::jacobian() const {
  if (results_.tensors.size() != 1) {
    fail(ErrorKind::kInvalidArgument, transform_, ": the function returns ",
         results_.tensors.size(), " tensors, not one; stack them");
  }
  const Tensor& x = arguments_.tensors[0];
  const Tensor& y = results_.tensors[0];
  check_domain(transform_, Domain::kFloats, x.dtype());
  check_domain(transform_, Domain::kFloats, y.dtype());
  const bool forward =
      x.size() < y.size() && has_builtin_rules_only(Path(results_.tensors, arguments_.tensors));
  const auto derivative = [&](const Tensor& unit) {
    Leaves seed = forward ? arguments_ : results_;
    seed.tensors[0] = unit;
    return cast((forward ? push_forward(seed) : pull_back(seed)).tensors[0], x.dtype());
  };
  return reshape(vmap(derivative, {.out_axis = forward ? -1 : 0})(basis_of(forward ? x : y)),
                 joined({y.shape(), x.shape()}));
}

Leaves hessian_times(const FlatFunction& f, const Leaves& point, const Leaves& direction) {
  const auto gradient = [&](const Leaves& x) { return Linearization("hvp", f, x).gradient(); };
  return Linearization("hvp", gradient, point).push_forward(direction);
}

}  // namespace reel::internal
