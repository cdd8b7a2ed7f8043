#include "reel/training/nn/layers/lora.h"

#include <cmath>

#include "reel/core/dispatch/no_grad.h"
#include "reel/core/ops.h"
#include "reel/core/ops/composite.h"
#include "reel/core/tensor/variable_state.h"
#include "reel/training/nn/layers/building.h"

namespace reel::nn {

using namespace internal;

namespace {

// A factor on the device of the base, in f32 unless that is f64.
Tensor beside(const Linear& base, const Tensor& factor) {
  const Variable& weight = base.weight();
  return cast(factor, weight.is<double>() ? DType::kF64 : DType::kF32).to(weight.device());
}

}  // namespace

LoRA::LoRA(const Linear& base, const LoRAOptions& options)
    : LoRA(base, default_weight(sizes("LoRA", {options.rank, base.stored_weight().shape()[1]})),
           zeros(sizes("LoRA", {base.weight().size(0), options.rank})), options) {}

LoRA::LoRA(const Linear& base, const Tensor& a, const Tensor& b, const LoRAOptions& options)
    : base_(register_module("base", base)),
      a_(register_parameter("a", Variable(beside(base, a)))),
      b_(register_parameter("b", Variable(beside(base, b)))),
      dropout_(checked_dropout("LoRA", options.dropout)) {
  const Shape weight = base.stored_weight().shape();
  if (a.rank() != 2 || a.size(0) < 1 || a.size(1) != weight[1] ||
      b.shape() != Shape{weight[0], a.size(0)}) {
    fail(ErrorKind::kShape, "LoRA: for a weight of shape ", weight, ", a is [rank,", weight[1],
         "] and b is [", weight[0], ",rank], not ", a.shape(), " and ", b.shape());
  }
  if (!std::isfinite(options.alpha))
    fail(ErrorKind::kInvalidArgument, "LoRA: alpha is ", options.alpha,
         ", expected a finite number");
  scale_ = options.alpha / static_cast<double>(a.size(0));
  base.set_trainable(false);
  describe(to_text("LoRA(rank ", a.size(0), ')'));
}

Tensor LoRA::operator()(const Tensor& x) const {
  const LayerScope scope(*this);
  const Tensor unchanged = base_(x);
  const Tensor input = cast(dropout_ > 0 && is_training() ? dropout(x, dropout_) : x, a_.dtype());
  return unchanged + cast(linear(linear(input, a_) * scale_, b_), x.dtype());
}

Linear LoRA::merged() const {
  const NoGrad no_grad;
  const StoredTensor stored = base_.stored_weight();
  const Tensor weight = stored.format ? dequantize(stored) : widened(stored.data);
  const Tensor change = matmul(cast(b_, weight.dtype()), cast(a_, weight.dtype())) * scale_;
  const StoredWeight sum({weight + change});
  // No file has this weight, so a checkpoint must hold it.
  state_of(sum.variable()).is_stored = false;
  return Linear(sum, base_.bias());
}

}  // namespace reel::nn
