#pragma once

#include <cstdint>
#include <optional>

#include "reel/training/nn/module.h"

// Layers that standardise their input, and then apply a weight that starts at 1 and a bias that
// starts at 0.
namespace reel::nn {

// For LayerNorm.
struct LayerNormOptions {
  double epsilon = 1e-5;
  bool bias = true;
};

// `layer_norm` over a last axis of `width`.
class LayerNorm : public Cloneable<LayerNorm> {
 public:
  explicit LayerNorm(std::int64_t width, const LayerNormOptions& options = {});

  Tensor operator()(const Tensor& x) const;

  const Variable& weight() const { return weight_; }
  const std::optional<Variable>& bias() const { return bias_; }

 private:
  Variable weight_;
  std::optional<Variable> bias_;
  double epsilon_;
};

// For RMSNorm.
struct RMSNormOptions {
  // Unless given, the machine epsilon of f32, or of f64 for an f64 input.
  std::optional<double> epsilon = {};
};

// Divides a last axis of `width` by its root mean square. It has no bias.
class RMSNorm : public Cloneable<RMSNorm> {
 public:
  explicit RMSNorm(std::int64_t width, const RMSNormOptions& options = {});

  Tensor operator()(const Tensor& x) const;

  const Variable& weight() const { return weight_; }

 private:
  Variable weight_;
  std::optional<double> epsilon_;
};

// For GroupNorm.
struct GroupNormOptions {
  double epsilon = 1e-5;
};

// Standardises each group of channels of each example of `[batch, channels, ...]`.
class GroupNorm : public Cloneable<GroupNorm> {
 public:
  GroupNorm(std::int64_t groups, std::int64_t channels, const GroupNormOptions& options = {});

  Tensor operator()(const Tensor& x) const;

  const Variable& weight() const { return weight_; }
  const Variable& bias() const { return bias_; }

 private:
  Variable weight_;
  Variable bias_;
  std::int64_t groups_;
  double epsilon_;
};

// For BatchNorm.
struct BatchNormOptions {
  double epsilon = 1e-5;
  double momentum = 0.1;  // How far each batch moves the running figures.
};

// Standardises each channel of `[batch, channels, ...]`: in training mode by the batch's own mean
// and variance, and in eval mode by the running ones.
class BatchNorm : public Cloneable<BatchNorm> {
 public:
  explicit BatchNorm(std::int64_t channels, const BatchNormOptions& options = {});

  Tensor operator()(const Tensor& x) const;

  const Variable& weight() const { return weight_; }
  const Variable& bias() const { return bias_; }
  const Variable& running_mean() const { return running_mean_; }
  const Variable& running_var() const { return running_var_; }

 private:
  Variable weight_;
  Variable bias_;
  Variable running_mean_;
  Variable running_var_;
  Variable batches_;
  BatchNormOptions options_;
};

// PyTorch's names for it.
using BatchNorm1d = BatchNorm;
using BatchNorm2d = BatchNorm;

}  // namespace reel::nn
