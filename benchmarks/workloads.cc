#include "benchmarks/workloads.h"

#include <string>

namespace reel::benchmarks {
namespace {

constexpr std::int64_t kRows = 16384;

Tensor random_one_hot(std::int64_t width) {
  return cast(cast(rand({kRows, 1}) * width, DType::kI32) == arange(width), DType::kF32);
}

std::vector<data::Batch> random_sample_batches(std::int64_t size) {
  std::vector<Tensor> columns;
  columns.reserve(data::kOneHotBlocks.size() + 1);
  for (const std::int64_t width : data::kOneHotBlocks) columns.push_back(random_one_hot(width));
  columns.push_back(rand({kRows, data::kFeatureCount - data::kOneHotCount}));
  const Tensor inputs = concat(columns, 1);
  const Tensor targets = concat(
      {random_one_hot(data::kOutcomeCount), rand({kRows, data::kLabelCount - data::kOutcomeCount})},
      1);

  std::vector<data::Batch> batches;
  for (std::int64_t row = 0; row < kRows; row += size) {
    batches.push_back({slice(inputs, 0, row, row + size), slice(targets, 0, row, row + size)});
  }
  return batches;
}

Workload on_samples(const auto& model, std::int64_t batch, const TrainerOptions& options) {
  return {Trainer(model, data::sample_loss, optim::AdamW(model.parameters()), options),
          random_sample_batches(batch)};
}

}  // namespace

Workload make_workload(std::string_view name, const TrainerOptions& options) {
  manual_seed(0);
  if (name == "mlp-1")
    return on_samples(nn::Sequential{nn::Linear(96, 128), nn::Relu(), nn::Linear(128, 20)}, 1,
                      options);
  if (name == "moe-1") return on_samples(nn::MixtureOfExperts(96, 20), 1, options);
  if (name == "moe-64") return on_samples(nn::MixtureOfExperts(96, 20), 64, options);
  throw Error(ErrorKind::kInvalidArgument,
              "unknown workload \"" + std::string(name) + "\"; there are mlp-1, moe-1 and moe-64");
}

}  // namespace reel::benchmarks
