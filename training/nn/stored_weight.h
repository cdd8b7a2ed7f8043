#pragma once

#include <optional>

#include "reel/core/ops/quantized/quantization.h"
#include "reel/core/tensor/variable.h"

namespace reel::nn {

// A pretrained weight, as a Variable that views what a file stores: it is neither copied nor
// converted. It starts frozen, and while it is frozen the checkpoints of a fit leave it out, since
// its own file has it. A weight of floats can be thawed, and is copied when it is first written.
class StoredWeight {
 public:
  explicit StoredWeight(const StoredTensor& stored);

  operator StoredTensor() const { return {variable_, format_}; }

  const Variable& variable() const { return variable_; }
  const std::optional<Quantization>& format() const { return format_; }
  // The shape of the values that it stands for.
  Shape shape() const { return StoredTensor(*this).shape(); }

 private:
  Variable variable_;
  std::optional<Quantization> format_;
};

}  // namespace reel::nn
