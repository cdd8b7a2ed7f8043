#pragma once

#include <cstdint>
#include <optional>

#include "reel/training/nn/module.h"

namespace reel::nn {

// For Linear.
struct LinearOptions {
  bool bias = true;
};

// `linear(x, weight, bias)`. Both start uniform within 1 / sqrt(inputs) of zero, as in PyTorch.
class Linear : public Cloneable<Linear> {
 public:
  Linear(std::int64_t inputs, std::int64_t outputs, const LinearOptions& options = {});

  // A layer over Variables that exist already, and that it shares.
  explicit Linear(const Variable& weight, const std::optional<Variable>& bias = {});

  Tensor operator()(const Tensor& x) const;

  const Variable& weight() const { return weight_; }  // [outputs, inputs]
  const std::optional<Variable>& bias() const { return bias_; }

 private:
  Variable weight_;
  std::optional<Variable> bias_;
};

}  // namespace reel::nn
