#include "reel/autograd/transforms.h"

#include <algorithm>

#include "reel/autograd/sweeps.h"
#include "reel/autograd/vmap.h"
#include "reel/core/dispatch/context.h"
#include "reel/core/dispatch/no_grad.h"
#include "reel/core/ops.h"
#include "reel/core/ops/control/operands.h"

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

// Whether `test` holds for an op on the path, or in the body of one.
bool any_op(Path& path, bool (*test)(const Op& op, const Attributes& attributes)) {
  return std::ranges::any_of(path.stops(), [&](const Path::Stop& stop) {
    if (stop.is_target) return false;
    const Entry& entry = stop.entry();
    bool found = test(entry.op() != nullptr ? *entry.op() : kCustomVjp, entry.attributes());
    for_each_body(entry.attributes(), [&](const Body& body) {
      found = found || any_node(*body, [&](const Function&, const Node& node) {
                return test(*node.op, node.attributes);
              });
    });
    return found;
  });
}

// Forward mode takes a pass for each input, and reverse mode one for each output. But a
// hand-written rule may serve only reverse mode, and a loop with no limit serves only forward mode.
bool suits_forward_mode(Path path, bool has_fewer_inputs) {
  const auto is_endless = [](const Op& op, const Attributes& attributes) {
    return &op == &kWhile && Loop(op, attributes).turns == Loop::kNoLimit;
  };
  const auto is_hand_written = [](const Op& op, const Attributes&) {
    return &op == &kCustomVjp || op.run_on_host != nullptr;
  };
  return any_op(path, is_endless) || (has_fewer_inputs && !any_op(path, is_hand_written));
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
  if (!point.reals.empty()) {
    fail(ErrorKind::kInvalidArgument, transform, ": differentiates by tensors, and its first ",
         "argument has a C++ real number; make that a scalar(), or pass it as a later argument");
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
      suits_forward_mode(Path(results_.tensors, arguments_.tensors), x.size() < y.size());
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
