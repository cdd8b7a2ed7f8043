#include "reel/training/optim/accumulator.h"

#include "reel/core/base/map_each.h"
#include "reel/core/dispatch/context.h"
#include "reel/core/ops.h"
#include "reel/core/ops/composite.h"
#include "reel/training/optim/parameters.h"

namespace reel::internal {

Accumulator::Accumulator(const std::vector<Variable>& parameters)
    : parameters_(parameters),
      sums_(map_each(parameters,
                     [](const Variable& p) {
                       return follower_of(p, zeros_like(widened(p.value())),
                                          p.name() + ".gradient_sum");
                     })),
      divisor_(follower_of(parameters[0],
                           zeros({}, working_dtype(parameters[0].dtype()), parameters[0].device()),
                           "accumulated_divisor")) {}

void Accumulator::add(const Gradients& gradients, const Tensor& weight,
                      const Tensor& condition) const {
  const auto grow = [&](const Variable& total, const Tensor& more) {
    total.assign(total + where(condition.to(more.device()), more, 0));
  };
  for (std::size_t i = 0; i < sums_.size(); ++i) {
    if (!gradients.contains(parameters_[i])) continue;
    const Tensor gradient = widened(gradients[parameters_[i]]);
    grow(sums_[i], chain(gradient, cast(weight, sums_[i].dtype()).to(gradient.device())));
  }
  grow(divisor_, weight);
}

Tensor Accumulator::has_any() const { return divisor_ != 0; }

Gradients Accumulator::take(const Gradients& latest, bool is_sum, const RowLists& rows) const {
  Gradients whole;
  for (std::size_t i = 0; i < sums_.size(); ++i) {
    const Variable& parameter = parameters_[i];
    const Tensor total = sums_[i];
    Tensor gradient = is_sum ? total : total / cast(divisor_, total.dtype()).to(total.device());
    if (const Tensor used = rows_for(rows, parameter); used.defined()) {
      const Tensor column = expand_dims(used, 1);
      const Tensor uses = apply(
          kScatterAdd, {ones(column.shape(), DType::kF32, used.device()), column}, {total.size(0)});
      gradient = where(uses != 0, gradient, 0);
      sums_[i].assign(scatter(total, used, 0, 0));
    } else {
      sums_[i].assign(zeros_like(total));
    }
    // In eager code a branch on values may have used it in earlier steps alone.
    if (latest.contains(parameter) || (!is_tracing() && any(total).item<bool>()))
      whole.set(parameter, narrowed(gradient, parameter.dtype()));
  }
  divisor_.assign(zeros_like(divisor_));
  return whole;
}

std::vector<NamedVariable> Accumulator::variables() const {
  std::vector<NamedVariable> named = {{"divisor", divisor_}};
  for (std::size_t i = 0; i < sums_.size(); ++i) named.push_back({to_text(i), sums_[i]});
  return named;
}

}  // namespace reel::internal
