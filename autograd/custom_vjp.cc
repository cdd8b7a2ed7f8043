#include "reel/autograd/custom_vjp.h"

#include <algorithm>
#include <optional>

#include "reel/autograd/rules/derivative.h"
#include "reel/autograd/sweeps.h"
#include "reel/core/base/map_each.h"
#include "reel/core/dispatch/apply.h"
#include "reel/core/dispatch/batching.h"
#include "reel/core/dispatch/bodies.h"
#include "reel/core/dispatch/context.h"
#include "reel/core/dispatch/no_grad.h"
#include "reel/core/ir/primitives.h"
#include "reel/core/ops/reduction.h"
#include "reel/core/ops/shaping.h"

namespace reel::internal {
namespace {

// Takes the arguments, the result and its gradient, and gives the arguments' gradients.
using Backward = std::function<Tensors(std::span<const Tensor> known)>;

// The same for a whole batch. A shared argument gets the sum of the examples' gradients.
Backward batched(Backward backward, std::vector<bool> varies) {
  return
      [backward = std::move(backward), varies = std::move(varies)](std::span<const Tensor> known) {
        const TransformScope transform;
        const BatchScope scope(known.back().size(0));
        Tensors examples;
        for (std::size_t i = 0; i < known.size(); ++i) {
          const bool is_batch = i >= varies.size() || varies[i];
          examples.push_back(is_batch ? as_example(scope.level(), known[i]) : known[i]);
        }
        Tensors gradients = backward(examples);
        for (std::size_t i = 0; i < gradients.size(); ++i) {
          if (!gradients[i].defined()) continue;
          gradients[i] = as_batch(scope.level(), gradients[i]);
          if (!varies[i]) gradients[i] = sum(gradients[i], 0);
        }
        return gradients;
      };
}

// `result`, with a history that leads to `arguments` through `backward`. Inside a vmap its batch
// gets one too, for a gradient that is taken outside.
Tensor attach(std::span<const Tensor> arguments, Tensor result, const Backward& backward) {
  Tensors involved(arguments.begin(), arguments.end());
  involved.push_back(result);
  if (const BatchLevel* level = innermost_level(involved, "custom_vjp")) {
    const auto varies = [&](const Tensor& x) { return varies_over(*level, x); };
    const auto batches =
        map_each(arguments, [&](const Tensor& x) { return varies(x) ? as_batch(*level, x) : x; });
    result = as_example(*level, attach(batches, as_batch(*level, result),
                                       batched(backward, map_each(arguments, varies))));
  }
  if (std::ranges::none_of(arguments, has_history)) return without_history(result);
  return CustomEntry::attach(arguments, result,
                             [backward](const Entry& entry, const Tensor& d, auto) {
                               Tensors known(entry.inputs().begin(), entry.inputs().end());
                               known.push_back(entry.result());
                               known.push_back(d);
                               return backward(known);
                             });
}

// A rule may call its own function, as that of a linear solve does, and tracing it would never end.
// So a graph holds rules this deep, which serves first and second derivatives.
constexpr int kDeepestTracedRule = 2;

// The op with `backward` as its body, or nothing if that does more than compute.
std::optional<Tensor> with_traced_rule(Tensors operands, const Backward& backward) {
  BodyBuilder builder;
  Tensors arguments;
  for (const Tensor& x : operands) arguments.push_back(builder.placeholder(type_of(x), x.device()));
  const Tensor incoming = builder.placeholder(type_of(operands[0]), operands[0].device());
  ValueIds outputs;
  {
    const TraceScope scope(builder);
    const ScopedValue depth(context.rule_depth, context.rule_depth + 1);
    Tensors known(arguments.begin() + 1, arguments.end());
    known.push_back(arguments[0]);
    known.push_back(incoming);
    Tensors gradients = backward(known);
    for (std::size_t i = 0; i < gradients.size(); ++i)
      gradients[i] = or_zeros(gradients[i], known[i]);
    outputs = builder.values_of(gradients, "custom_vjp");
  }
  if (!builder.assigned().empty() || !builder.recorded().draws.empty()) return std::nullopt;

  BodyBuilder::Operands all{builder.values_of(arguments, "custom_vjp"), std::move(operands)};
  all.append(builder.captures());
  all.inner.push_back(builder.id_of(incoming));
  return apply_all(kCustomVjp, all.outer, {builder.body(all.inner, outputs)})[0];
}

// `result`, through an op from which the graph that is being recorded learns its derivative. A rule
// that cannot be traced is no error until that graph is differentiated.
Tensor recorded(std::span<const Tensor> arguments, const Tensor& result, const Backward& backward) {
  Tensors operands = {stop_gradient(result)};
  operands.append(arguments.begin(), arguments.end());
  std::optional<Tensor> traced;
  try {
    if (context.rule_depth < kDeepestTracedRule) traced = with_traced_rule(operands, backward);
  } catch (const std::exception&) {
    traced.reset();
  }
  if (traced) return without_history(*traced);
  for (Tensor& operand : operands) {
    if (operand.device() != result.device()) operand = operands[0];
  }
  return without_history(apply_all(kCustomVjp, operands, {as_body({})})[0]);
}

}  // namespace

Tensor CustomFunction::operator()(std::span<const Tensor> arguments) const {
  Tensor result = forward(map_each(arguments, without_history));
  if (context.keeps_history && has_history(result)) {
    fail(ErrorKind::kGradient, "custom_vjp: forward captures something that needs a gradient, ",
         "which backward cannot give; pass it as an argument");
  }
  if (!is_inexact(result.dtype())) return result;
  const Backward checked = [rule = backward](std::span<const Tensor> known) {
    return checked_derivatives("custom_vjp: backward", rule(known), known.first(known.size() - 2));
  };
  if (context.recorder != nullptr) result = recorded(arguments, result, checked);
  return context.keeps_history ? attach(arguments, result, checked) : result;
}

}  // namespace reel::internal
