#include "reel/autograd/custom_vjp.h"

#include <algorithm>

#include "reel/autograd/rules/derivative.h"
#include "reel/core/base/map_each.h"
#include "reel/core/dispatch/batching.h"
#include "reel/core/dispatch/context.h"
#include "reel/core/dispatch/no_grad.h"
#include "reel/core/ops/reduction.h"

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

}  // namespace

Tensor CustomFunction::operator()(std::span<const Tensor> arguments) const {
  Tensor result = forward(map_each(arguments, without_history));
  if (!context.keeps_history) return result;
  if (has_history(result)) {
    fail(ErrorKind::kGradient, "custom_vjp: forward captures something that needs a gradient, ",
         "which backward cannot give; pass it as an argument");
  }
  if (!is_inexact(result.dtype())) return result;
  return attach(arguments, result, [rule = backward](std::span<const Tensor> known) {
    return checked_derivatives("custom_vjp: backward", rule(known), known.first(known.size() - 2));
  });
}

}  // namespace reel::internal
