#include "reel/training/optim/moving_average.h"

#include "reel/core/base/map_each.h"
#include "reel/core/dispatch/assignment_log.h"
#include "reel/core/ops/composite.h"
#include "reel/training/optim/parameters.h"

namespace reel::optim {

using namespace internal;

MovingAverage::MovingAverage(const std::vector<Variable>& weights,
                             const MovingAverageOptions& options)
    : weights_(distinct_parameters("MovingAverage", weights)),
      averages_(map_each(weights_,
                         [](const Variable& weight) {
                           return follower_of(weight, widened(weight.value()),
                                              weight.name() + ".average");
                         })),
      started_(follower_of(weights_[0], zeros({}, DType::kBool, weights_[0].device()), "started")),
      decay_(options.decay) {
  if (!(decay_ >= 0 && decay_ <= 1))
    fail(ErrorKind::kInvalidArgument, "MovingAverage: decay is ", decay_, ", expected 0 to 1");
}

void MovingAverage::update() const { update(ones({}, DType::kBool, started_.device())); }

void MovingAverage::update(const Tensor& condition) const {
  check_type(type_of(condition), {DType::kBool, {}}, "MovingAverage: the condition");
  for (std::size_t i = 0; i < weights_.size(); ++i) {
    const Tensor weight = widened(weights_[i].value());
    const Tensor old = averages_[i];
    const Tensor moved =
        where(started_.value().to(old.device()), old + (1 - decay_) * (weight - old), weight);
    averages_[i].assign(where(condition.to(old.device()), moved, old));
  }
  started_.assign(started_ | condition.to(started_.device()));
}

MovingAverage::InUse::InUse(const MovingAverage& average) {
  forbid_while_tracing("swap in the average of some weights");
  if (!average.started_.item<bool>()) return;
  AssignmentLog log;
  for (std::size_t i = 0; i < average.weights_.size(); ++i)
    average.weights_[i].assign(cast(average.averages_[i], average.weights_[i].dtype()));
  replaced_ = log.stop();
}

MovingAverage::InUse::~InUse() { undo(replaced_); }

std::vector<NamedVariable> MovingAverage::variables() const {
  std::vector<NamedVariable> named = {{started_.name(), started_}};
  for (std::size_t i = 0; i < averages_.size(); ++i) named.push_back({to_text(i), averages_[i]});
  return named;
}

}  // namespace reel::optim
