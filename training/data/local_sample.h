#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "reel/core/tensor/tensor.h"
#include "reel/training/data/dataset.h"

namespace reel::data {

// The features: one-hot blocks of these sizes, then numbers in milli-units, from 0 to 1000.
inline constexpr std::array<std::int64_t, 8> kOneHotBlocks = {9, 11, 14, 7, 5, 16, 8, 4};
inline constexpr std::int64_t kOneHotCount = 74;
inline constexpr std::int64_t kFeatureCount = 96;

// The labels: an outcome, one-hot or a distribution, then auxiliary targets from 0 to 1.
inline constexpr std::int64_t kOutcomeCount = 12;
inline constexpr std::int64_t kLabelCount = 20;

// One example, laid out as above.
struct LocalSample {
  std::vector<float> features;
  std::vector<float> labels;

  bool operator==(const LocalSample&) const = default;
};

// The features as f32 `[1,96]`, or `[N,96]` for N samples, untouched. A wrong length is kShape.
Tensor to_input_tensor(const LocalSample& sample, Device device = default_device());
Tensor to_input_tensor(std::span<const LocalSample> samples, Device device = default_device());

// The labels, likewise, as `[1,20]` or `[N,20]`.
Tensor to_target_tensor(const LocalSample& sample, Device device = default_device());
Tensor to_target_tensor(std::span<const LocalSample> samples, Device device = default_device());

// Both, on the CPU, for a Loader.
TensorDataset to_dataset(std::span<const LocalSample> samples);

// Divides the milli-units by 1000. Make it a model's first layer, so that the model takes raw
// samples.
Tensor scale_features(const Tensor& features);

// For `[N,20]` tensors: the mean softmax cross-entropy of the first 12 outputs, plus the mean
// squared error of the sigmoid of the last 8.
Tensor sample_loss(const Tensor& output, const Tensor& target);

// The fraction of rows whose largest outcome is the target's largest.
Tensor outcome_accuracy(const Tensor& output, const Tensor& target);

}  // namespace reel::data
