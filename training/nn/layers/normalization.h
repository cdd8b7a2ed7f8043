#pragma once

#include <cstdint>
#include <optional>

#include "reel/training/nn/module.h"

// Layers that standardise their input, and then apply a weight that starts at 1 and a bias that
// starts at 0. With `affine` off they have neither, and `weight()` is an error.
namespace reel::internal {

// The weight of such a layer, and its bias if it has one.
class Affine {
 public:
  const Variable& weight() const { return if_affine(weight_); }

 protected:
  static const Variable& if_affine(const std::optional<Variable>& parameter);

  std::optional<Variable> weight_;
  std::optional<Variable> bias_;
};

}  // namespace reel::internal

namespace reel::nn {

// For LayerNorm.
struct LayerNormOptions {
  double epsilon = 1e-5;
  bool bias = true;
  bool affine = true;
};

// `layer_norm` over a last axis of `width`.
class LayerNorm : public Cloneable<LayerNorm>, public internal::Affine {
 public:
  explicit LayerNorm(std::int64_t width, const LayerNormOptions& options = {});

  Tensor operator()(const Tensor& x) const;

  const std::optional<Variable>& bias() const { return bias_; }

 private:
  std::int64_t width_;
  double epsilon_;
};

// For RMSNorm.
struct RMSNormOptions {
  // Unless given, the machine epsilon of f32, or of f64 for an f64 input.
  std::optional<double> epsilon = {};
  bool affine = true;
};

// Divides a last axis of `width` by its root mean square. It has no bias.
class RMSNorm : public Cloneable<RMSNorm>, public internal::Affine {
 public:
  explicit RMSNorm(std::int64_t width, const RMSNormOptions& options = {});

  Tensor operator()(const Tensor& x) const;

 private:
  std::int64_t width_;
  std::optional<double> epsilon_;
};

// For GroupNorm.
struct GroupNormOptions {
  double epsilon = 1e-5;
  bool affine = true;
};

// Standardises each group of channels of each example of `[batch, channels, ...]`.
class GroupNorm : public Cloneable<GroupNorm>, public internal::Affine {
 public:
  GroupNorm(std::int64_t groups, std::int64_t channels, const GroupNormOptions& options = {});

  Tensor operator()(const Tensor& x) const;

  const Variable& bias() const { return if_affine(bias_); }

 private:
  std::int64_t groups_;
  std::int64_t channels_;
  double epsilon_;
};

// For BatchNorm.
struct BatchNormOptions {
  double epsilon = 1e-5;
  double momentum = 0.1;  // How far each batch moves the running figures.
  bool affine = true;
};

// Standardises each channel of `[batch, channels, ...]`: in training mode by the batch's own mean
// and variance, and in eval mode by the running ones.
class BatchNorm : public Cloneable<BatchNorm>, public internal::Affine {
 public:
  explicit BatchNorm(std::int64_t channels, const BatchNormOptions& options = {});

  Tensor operator()(const Tensor& x) const;

  const Variable& bias() const { return if_affine(bias_); }
  const Variable& running_mean() const { return running_mean_; }
  const Variable& running_var() const { return running_var_; }

 private:
  Variable running_mean_;
  Variable running_var_;
  Variable batches_;
  BatchNormOptions options_;
};

// PyTorch's names for it.
using BatchNorm1d = BatchNorm;
using BatchNorm2d = BatchNorm;
using BatchNorm3d = BatchNorm;

}  // namespace reel::nn
