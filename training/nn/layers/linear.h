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
  // The same over a weight that may be quantised, or of another dtype than the layer's input.
  explicit Linear(const StoredWeight& weight, const std::optional<Variable>& bias = {});

  Tensor operator()(const Tensor& x) const;

  // It is `[outputs, inputs]`, or else the blocks of a quantised weight.
  const Variable& weight() const { return weight_; }
  // The weight with its format.
  StoredTensor stored_weight() const;
  const std::optional<Variable>& bias() const { return bias_; }

 private:
  Variable weight_;
  std::optional<StoredWeight> stored_;
  std::optional<Variable> bias_;
};

}  // namespace reel::nn
