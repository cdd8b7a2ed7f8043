#pragma once

#include <cstdint>

#include "reel/training/nn/layers/linear.h"

namespace reel::nn {

// For LoRA.
struct LoRAOptions {
  std::int64_t rank = 8;
  double alpha = 16;   // The change is multiplied by alpha / rank.
  double dropout = 0;  // On the input of the change, in training mode.
};

// A low-rank adapter: `base(x)`, plus a trainable change of `x * a' * b' * alpha / rank`. It
// freezes the base, which it shares, and which may be quantised.
class LoRA : public Cloneable<LoRA> {
 public:
  // `a` starts as a Linear's weight does and `b` as zeros, so at first it is the base.
  explicit LoRA(const Linear& base, const LoRAOptions& options = {});
  // An adapter that exists already. Its rank is that of `a` and `b`, whatever the options say.
  LoRA(const Linear& base, const Tensor& a, const Tensor& b, const LoRAOptions& options = {});

  Tensor operator()(const Tensor& x) const;

  // One frozen layer whose weight includes the change. It is f32 if the base is quantised or of
  // half precision, since rounding it again would lose much of the change.
  Linear merged() const;

  const Linear& base() const { return base_; }
  const Variable& a() const { return a_; }  // [rank, inputs]
  const Variable& b() const { return b_; }  // [outputs, rank]

 private:
  Linear base_;
  Variable a_;
  Variable b_;
  double scale_;
  double dropout_;
};

}  // namespace reel::nn
