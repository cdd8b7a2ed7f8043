#include "reel/training/data/local_sample.h"

#include <algorithm>

#include "reel/core/base/fail.h"
#include "reel/core/ops.h"
#include "reel/core/tensor/tensor_data.h"

namespace reel::data {
namespace {

using internal::fail;

Tensor pack(std::span<const LocalSample> samples, std::vector<float> LocalSample::* part,
            const char* caller, const char* noun, std::int64_t width, Device device) {
  Tensor packed =
      internal::allocate_tensor({DType::kF32, {std::ssize(samples), width}}, Device::cpu());
  auto* row = reinterpret_cast<float*>(internal::data_of(packed).host());
  for (std::size_t i = 0; i < samples.size(); ++i) {
    const std::vector<float>& values = samples[i].*part;
    if (std::ssize(values) != width) {
      fail(ErrorKind::kShape, caller, ": expected ", width, " ", noun, ", but sample ", i, " has ",
           values.size());
    }
    row = std::ranges::copy(values, row).out;
  }
  return packed.to(device);
}

void check_labels(const char* caller, const Tensor& output, const Tensor& target) {
  if (output.rank() != 2 || output.size(1) != kLabelCount || output.shape() != target.shape()) {
    fail(ErrorKind::kShape, caller, ": the output ", output.shape(), " and the target ",
         target.shape(), " must both be [N,", kLabelCount, "]");
  }
}

Tensor outcome(const Tensor& labels) { return slice(labels, 1, 0, kOutcomeCount); }
Tensor auxiliary(const Tensor& labels) { return slice(labels, 1, kOutcomeCount); }

}  // namespace

Tensor to_input_tensor(const LocalSample& sample, Device device) {
  return to_input_tensor({&sample, 1}, device);
}
Tensor to_input_tensor(std::span<const LocalSample> samples, Device device) {
  return pack(samples, &LocalSample::features, "to_input_tensor", "features", kFeatureCount,
              device);
}

Tensor to_target_tensor(const LocalSample& sample, Device device) {
  return to_target_tensor({&sample, 1}, device);
}
Tensor to_target_tensor(std::span<const LocalSample> samples, Device device) {
  return pack(samples, &LocalSample::labels, "to_target_tensor", "labels", kLabelCount, device);
}

TensorDataset to_dataset(std::span<const LocalSample> samples) {
  return {to_input_tensor(samples, Device::cpu()), to_target_tensor(samples, Device::cpu())};
}

Tensor scale_features(const Tensor& features) {
  if (features.rank() == 0 || features.size(-1) != kFeatureCount) {
    fail(ErrorKind::kShape, "scale_features: expected [N,", kFeatureCount, "], not ",
         features.shape());
  }
  std::vector<float> units(kFeatureCount, 1000);
  std::fill_n(units.begin(), kOneHotCount, 1);
  return features / cast(tensor(units, {kFeatureCount}, features.device()), features.dtype());
}

Tensor sample_loss(const Tensor& output, const Tensor& target) {
  check_labels("sample_loss", output, target);
  // An outcome of weight 0 adds nothing, even where its logit is -inf.
  const Tensor likelihood = sum(internal::chain(outcome(target), log_softmax(outcome(output), 1)));
  const Tensor errors = square(sigmoid(auxiliary(output)) - auxiliary(target));
  return sum(errors) / errors.size() - likelihood / output.size(0);
}

Tensor outcome_accuracy(const Tensor& output, const Tensor& target) {
  check_labels("outcome_accuracy", output, target);
  return mean(cast(argmax(outcome(output), 1) == argmax(outcome(target), 1), DType::kF32));
}

}  // namespace reel::data
