#include <algorithm>

#include "reel/autograd/rules/derivative.h"
#include "reel/autograd/sweeps.h"
#include "reel/core/dispatch/context.h"
#include "reel/core/dispatch/no_grad.h"
#include "reel/core/ops.h"
#include "reel/core/ops/composite.h"

namespace reel::internal {
namespace {

// The sum of `term(i)` over the inputs that have a tangent.
template <typename Term>
Tensor sum_over(std::span<const Tensor> tangents, Term term) {
  Tensor total;
  for (std::size_t i = 0; i < tangents.size(); ++i) {
    if (tangents[i].defined()) total = total.defined() ? total + term(i) : term(i);
  }
  return total;
}

Tensors through_linear_op(const Entry& entry, std::span<const Tensor> tangents) {
  const Op& op = *entry.op();
  Tensors inputs(entry.inputs().begin(), entry.inputs().end());
  if (op.linearity == Linearity::kEach) {
    return {sum_over(tangents, [&](std::size_t i) {
      Tensors factors = inputs;
      factors[i] = tangents[i];
      return apply_all(op, factors, entry.attributes()).front();
    })};
  }
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (is_inexact(inputs[i].dtype())) inputs[i] = or_zeros(tangents[i], inputs[i]);
  }
  return apply_all(op, inputs, entry.attributes());
}

// The tangents of an entry's results, from those of its inputs.
Tensors result_tangents(const Entry& entry, std::span<const Tensor> tangents) {
  Mask wanted;
  for (const Tensor& tangent : tangents) wanted.push_back(tangent.defined());
  const Op* op = entry.op();
  if (op != nullptr) {
    const bool is_rewritten = needs_other_dtypes(*op, entry.inputs());
    const Derivative* rule = is_rewritten ? nullptr : derivative_of(*op);
    if (rule != nullptr && rule->scale != nullptr) {
      const auto term = [&](std::size_t i) { return rule->scale(entry, i, tangents[i]); };
      return {broadcast_to(sum_over(tangents, term), entry.result().shape())};
    }
    if (rule != nullptr && rule->push_forward != nullptr)
      return rule->push_forward(entry, tangents);
    if (op->linearity != Linearity::kNone) return through_linear_op(entry, tangents);
    if ((op->decompose != nullptr && !op->stays_whole) || is_rewritten) {
      const Decomposition parts(entry, wanted);
      return push_forward(parts.marked, parts.results, tangents);
    }
  }
  return transpose_map(
      op != nullptr ? op->name : "custom_vjp",
      [&](std::span<const Tensor> incoming) { return input_gradients(entry, wanted, incoming); },
      entry.results(), tangents);
}

}  // namespace

Tensors push_forward(std::span<const Tensor> marked, std::span<const Tensor> outputs,
                     std::span<const Tensor> tangents) {
  Path path(outputs, marked);
  const HistoryScope mode(path.needs_history(tangents));
  for (std::size_t i = 0; i < marked.size(); ++i) path.add_derivative(marked[i], tangents[i]);
  for (Path::Stop& stop : path.stops()) {
    if (stop.is_target) continue;
    Tensors incoming;
    for (const Tensor& input : stop.entry().inputs()) incoming.push_back(path.derivative(input));
    if (std::ranges::none_of(incoming, &Tensor::defined)) continue;
    const Tensors outgoing = result_tangents(stop.entry(), incoming);
    stop.derivatives.append(outgoing.begin(), outgoing.end());
  }
  Tensors results;
  for (const Tensor& output : outputs) results.push_back(path.derivative(output));
  return results;
}

}  // namespace reel::internal
