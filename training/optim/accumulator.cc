#include "reel/training/optim/accumulator.h"

#include "reel/core/column.h"
#include "reel/core/ops/composite.h"
#include "reel/core/recorder.h"
#include "reel/training/optim/parameters.h"

namespace reel::internal {

Accumulator::Accumulator(const std::vector<Variable>& parameters)
    : parameters_(parameters),
      sums_(column(parameters,
                   [](const Variable& p) {
                     return follower_of(p, zeros_like(widened(p.value())),
                                        p.name() + ".gradient_sum");
                   })),
      rows_(follower_of(parameters[0], scalar(0, parameters[0].device()), "accumulated_rows")) {}

void Accumulator::add(const Gradients& gradients, std::int64_t rows,
                      const Tensor& condition) const {
  const auto grow = [&](const Variable& total, const Tensor& more) {
    total.assign(where(condition, total + more, total));
  };
  for (std::size_t i = 0; i < sums_.size(); ++i) {
    if (gradients.contains(parameters_[i]))
      grow(sums_[i], widened(gradients[parameters_[i]]) * rows);
  }
  grow(rows_, full_like(rows_, rows));
}

Gradients Accumulator::take(const Gradients& latest, const Tensor& condition) const {
  Gradients means;
  for (std::size_t i = 0; i < sums_.size(); ++i) {
    const Variable& parameter = parameters_[i];
    // In eager code a branch on values may have used it in earlier steps alone.
    if (latest.contains(parameter) || (!is_tracing() && any(sums_[i]).item<bool>()))
      means.set(parameter, narrowed(sums_[i] / cast(rows_, sums_[i].dtype()), parameter.dtype()));
    sums_[i].assign(where(condition, 0, sums_[i]));
  }
  rows_.assign(where(condition, 0, rows_));
  return means;
}

std::vector<NamedVariable> Accumulator::variables() const {
  std::vector<NamedVariable> named = {{"rows", rows_}};
  for (std::size_t i = 0; i < sums_.size(); ++i) named.push_back({to_text(i), sums_[i]});
  return named;
}

}  // namespace reel::internal
