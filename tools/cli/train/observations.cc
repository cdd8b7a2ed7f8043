#include "reel/tools/cli/train/observations.h"

#include "reel/reel.h"
#include "reel/tools/cli/common/inputs.h"

namespace reel::cli {
namespace {

// A class or a number for each row of outputs, or of targets.
Tensor answers(const Tensor& rows, const data::TargetEncoding& target) {
  if (target.task == data::Task::kRegression)
    return cast(rows, DType::kF64) * target.scaling.deviation + target.scaling.mean;
  return rows.rank() == 1 ? rows : argmax(slice(rows, 1, 0, target.outputs()), 1);
}

std::vector<double> numbers(const Tensor& x) { return cast(x, DType::kF64).to_vector<double>(); }

}  // namespace

Observations observe(const Problem& problem, const Model& model, const Trainer& trainer,
                     const data::Loader& batches) {
  const NoGrad no_grad;
  const data::TargetEncoding target = target_of(problem.encoding);
  std::vector<Tensor> actual;
  std::vector<Tensor> predicted;
  std::vector<Tensor> routes;
  for (const auto& [input, wanted] : batches) {
    actual.push_back(answers(wanted, target));
    predicted.push_back(answers(trainer.predict(input).to(Device::cpu()), target));
    if (model.route) routes.push_back(model.route(input.to(default_device())).to(Device::cpu()));
  }
  Observations seen{numbers(concat(actual)), numbers(concat(predicted))};
  if (routes.empty()) return seen;
  const Tensor weights = concat(routes);
  seen.expert_shares = numbers(mean(cast(weights > 0, DType::kF32), 0));
  seen.expert_weights = numbers(mean(weights, 0));
  return seen;
}

}  // namespace reel::cli
