// Cross-entropy over many classes, a part of them at a time.

#include <utility>

#include "reel/autograd/checkpoint.h"
#include "reel/autograd/control/control.h"
#include "reel/core/ops.h"
#include "reel/core/ops/composite.h"
#include "reel/training/divisor.h"
#include "reel/training/losses.h"

namespace reel {
namespace {

using namespace internal;

constexpr std::int64_t kClassesAtOnce = 2048;

// What some of the classes add to each row's loss.
struct PartOfLoss {
  Tensor log_total;    // The log of their logits' summed exponentials.
  Tensor label_logit;  // Or 0, where the label is not among them.
};

PartOfLoss part_of_loss(const Tensor& x, const StoredTensor& weight, const Tensor& labels) {
  const Tensor logits = linear(x, weight);
  const Tensor peak = stop_gradient(max(logits, -1, /*keepdims=*/true));
  const Tensor is_here = (labels >= 0) & (labels < logits.size(1));
  const Tensor picked = take_along_axis(logits, expand_dims(where(is_here, labels, 0), 1), 1);
  return {log(sum(exp(logits - peak), -1)) + squeeze(peak, 1),
          where(is_here, squeeze(picked, 1), 0)};
}

// The whole parts go through a scan, since a plan would run separate ones side by side.
Tensor losses_of(const Tensor& x, const StoredTensor& weight, const Tensor& labels) {
  const auto part = [&](const Tensor& rows, const Tensor& its_labels) {
    return checkpoint(part_of_loss)(x, StoredTensor{rows, weight.format}, its_labels);
  };
  const std::int64_t parts = (weight.data.size(0) - 1) / kClassesAtOnce;
  const std::int64_t rest = parts * kClassesAtOnce;
  const PartOfLoss last = part(slice(weight.data, 0, rest), labels - rest);
  if (parts == 0) return last.log_total - last.label_logit;
  const auto turn = [&](const Tensor& its_labels, const Tensor& rows) {
    return std::pair(its_labels - kClassesAtOnce, part(rows, its_labels));
  };
  const Shape in_parts = {parts, kClassesAtOnce, weight.data.size(1)};
  const PartOfLoss others =
      scan(turn, labels, reshape(slice(weight.data, 0, 0, rest), in_parts)).second;
  return logsumexp(concat({others.log_total, expand_dims(last.log_total, 0)}), 0) -
         (sum(others.label_logit, 0) + last.label_logit);
}

}  // namespace

Tensor linear_cross_entropy(const Tensor& x, const StoredTensor& weight, const Tensor& labels,
                            const LinearCrossEntropyOptions& options) {
  constexpr std::string_view kName = "linear_cross_entropy";
  check_domain(kName, Domain::kFloats, x.dtype());
  check_domain(kName, Domain::kIntegers, labels.dtype());
  const Shape shape = weight.shape();
  if (shape.size() != 2 || shape[0] == 0 || x.shape() != joined({labels.shape(), {shape[1]}})) {
    fail(ErrorKind::kShape, kName, ": the input ", x.shape(), ", the weight ", shape,
         " and the labels ", labels.shape(), " are not [...,width], [classes,width] and [...]");
  }
  const Tensor given = flatten(labels.is<std::int64_t>() ? labels : cast(labels, DType::kI32));
  const Tensor counts = given != options.ignore_index;
  // The lookup fails for a label that is no class.
  const Tensor classes = take(arange(shape[0], DType::kI32, x.device()),
                              from_the_start(kName, where(counts, given, 0), kNegativeId), 0);

  const Tensor rows = reshape(widened(x), {labels.size(), shape[1]});
  const Tensor losses = reshape(where(counts, losses_of(rows, weight, classes), 0), labels.shape());
  if (options.reduction != Reduction::kMean)
    return reduced_loss(losses, options.reduction, x.dtype());
  const Tensor divisor = sum(cast(counts, losses.dtype()));
  return as_mean_over(narrowed(sum(losses) / divisor, x.dtype()), divisor);
}

}  // namespace reel
