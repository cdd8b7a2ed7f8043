#pragma once

#include <cstdint>

#include "reel/core/ops/quantized/quantization.h"
#include "reel/core/tensor/tensor.h"

// PyTorch's losses, with its defaults. An output and a target never broadcast. Each loss has a form
// with two arguments, so that it can be passed by name.
namespace reel {

// How the losses of the elements or rows become the result.
enum class Reduction : std::uint8_t {
  kMean,
  kSum,
  kBatchMean,  // The sum over the extent of the first axis.
  kNone,
};

// For `cross_entropy`.
struct CrossEntropyOptions {
  Tensor weight = {};                // One to a class.
  std::int64_t ignore_index = -100;  // A label whose rows count neither in the sum nor in the mean.
  double label_smoothing = 0;
  // Give -1 for `[batch, time, classes]`. Logits with one axis have only classes.
  std::int64_t class_axis = 1;
  Reduction reduction = Reduction::kMean;
};

// The target is integer labels, without the class axis, or probabilities shaped like the logits.
// The mean of labels divides by their total weight. A label that is no class is a kIndex error.
Tensor cross_entropy(const Tensor& logits, const Tensor& target);
Tensor cross_entropy(const Tensor& logits, const Tensor& target,
                     const CrossEntropyOptions& options);

// For `linear_cross_entropy`. The fields are as in CrossEntropyOptions.
struct LinearCrossEntropyOptions {
  std::int64_t ignore_index = -100;
  Reduction reduction = Reduction::kMean;
};

// The `cross_entropy` of the logits `linear(x, weight)`, for `x` of `[..., width]` and integer
// labels `[...]`. It makes the logits of 2,048 classes at a time, and its gradient makes them
// again, so those of a large vocabulary are never all stored.
Tensor linear_cross_entropy(const Tensor& x, const StoredTensor& weight, const Tensor& labels,
                            const LinearCrossEntropyOptions& options = {});

// For `nll_loss`. The fields are as in CrossEntropyOptions.
struct NLLOptions {
  Tensor weight = {};
  std::int64_t ignore_index = -100;
  std::int64_t class_axis = 1;
  Reduction reduction = Reduction::kMean;
};

// Minus the log probability of each integer label: `cross_entropy`, after a `log_softmax` of yours.
Tensor nll_loss(const Tensor& log_probabilities, const Tensor& target);
Tensor nll_loss(const Tensor& log_probabilities, const Tensor& target, const NLLOptions& options);

// For `ctc_loss`.
struct CTCOptions {
  std::int64_t blank = 0;
  bool batch_first = false;    // Whether the log probabilities are `[batch, time, classes]`.
  bool zero_infinity = false;  // Whether a target that no alignment fits costs 0, and not infinity.
  Reduction reduction = Reduction::kMean;  // kMean first divides each by its target's length.
};

// Minus the log probability of all the alignments of each target, for log probabilities
// `[time, batch, classes]` and labels `[batch, length]`. What follows a length is padding.
Tensor ctc_loss(const Tensor& log_probabilities, const Tensor& targets, const Tensor& input_lengths,
                const Tensor& target_lengths, const CTCOptions& options = {});

// For `accuracy`. The fields are as in CrossEntropyOptions.
struct AccuracyOptions {
  std::int64_t ignore_index = -100;
  std::int64_t class_axis = 1;
};

// The fraction of labels whose logit is the largest, for logits and a target as `cross_entropy`
// takes them. Ignored labels do not count, and logits with a NaN are wrong.
//
// It also takes what `binary_cross_entropy_with_logits` does: one logit to a label, which is right
// if it is above 0 just where the target is above a half. That is the meaning where the class axis
// has one position, and where the target has the logits' shape and one axis, integers or bools.
Tensor accuracy(const Tensor& logits, const Tensor& target);
Tensor accuracy(const Tensor& logits, const Tensor& target, const AccuracyOptions& options);

// `total / divisor`, both of rank 0, for a loss or a metric of your own. Accumulation, `evaluate`
// and ranks weigh each batch by `divisor`, and so give what one whole batch gives. The losses here
// say their divisors in the same way. A function that says none counts by its batch's rows.
Tensor mean_over(const Tensor& total, const Tensor& divisor);

// For `binary_cross_entropy_with_logits`.
struct BinaryCrossEntropyOptions {
  // Both broadcast to the logits. The second weighs only the positive side.
  Tensor weight = {};
  Tensor positive_weight = {};
  Reduction reduction = Reduction::kMean;
};

// The cross-entropy of `sigmoid(logits)` against probabilities.
Tensor binary_cross_entropy_with_logits(const Tensor& logits, const Tensor& target);
Tensor binary_cross_entropy_with_logits(const Tensor& logits, const Tensor& target,
                                        const BinaryCrossEntropyOptions& options);

// For `mse_loss` and `l1_loss`.
struct LossOptions {
  Reduction reduction = Reduction::kMean;
};

// The squared error, and the absolute one.
Tensor mse_loss(const Tensor& output, const Tensor& target);
Tensor mse_loss(const Tensor& output, const Tensor& target, const LossOptions& options);
Tensor l1_loss(const Tensor& output, const Tensor& target);
Tensor l1_loss(const Tensor& output, const Tensor& target, const LossOptions& options);

// For `huber_loss`.
struct HuberOptions {
  double delta = 1;  // Where the parabola becomes a line.
  Reduction reduction = Reduction::kMean;
};

// Half the squared error near 0, and linear beyond `delta`.
Tensor huber_loss(const Tensor& output, const Tensor& target);
Tensor huber_loss(const Tensor& output, const Tensor& target, const HuberOptions& options);

// For `kl_div`.
struct KLDivOptions {
  bool log_target = false;
  // kBatchMean is the divergence of a row. kMean divides that by the number of classes too.
  Reduction reduction = Reduction::kMean;
};

// target * (log(target) - log_probabilities), which is 0 where the target is.
Tensor kl_div(const Tensor& log_probabilities, const Tensor& target);
Tensor kl_div(const Tensor& log_probabilities, const Tensor& target, const KLDivOptions& options);

namespace internal {

// The result of a loss whose output has `dtype`, from the losses of its elements or rows.
Tensor reduced_loss(const Tensor& losses, Reduction reduction, DType dtype);

}  // namespace internal
}  // namespace reel
