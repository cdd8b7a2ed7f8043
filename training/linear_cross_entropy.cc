// Cross-entropy over many classes, a part of them at a time.

#include <utility>
#include <vector>

#include "reel/autograd/checkpoint.h"
#include "reel/core/ops.h"
#include "reel/core/ops/composite.h"
#include "reel/training/divisor.h"
#include "reel/training/losses.h"

namespace reel {
namespace {

using namespace internal;

constexpr std::int64_t kClassesAtOnce = 2048;

// For each row of `x`, the log of the summed exponentials of some classes' logits, and the logit of
// its label if that is among them, or else 0.
std::pair<Tensor, Tensor> part_of_loss(const Tensor& x, const StoredTensor& rows,
                                       const Tensor& labels) {
  const Tensor logits = linear(x, rows);
  const Tensor peak = stop_gradient(max(logits, -1, /*keepdims=*/true));
  const Tensor is_label = arange(logits.size(1), DType::kI32, x.device()) == expand_dims(labels, 1);
  return {log(sum(exp(logits - peak), -1)) + squeeze(peak, 1), sum(where(is_label, logits, 0), -1)};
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
  std::vector<Tensor> totals;
  Tensor of_label;
  for (std::int64_t first = 0; first < shape[0]; first += kClassesAtOnce) {
    const StoredTensor part{slice(weight.data, 0, first, first + kClassesAtOnce), weight.format};
    const auto [total, picked] = checkpoint(part_of_loss)(rows, part, classes - first);
    totals.push_back(total);
    of_label = first == 0 ? picked : of_label + picked;
  }
  const Tensor losses =
      reshape(where(counts, logsumexp(stack(totals), 0) - of_label, 0), labels.shape());
  if (options.reduction != Reduction::kMean)
    return reduced_loss(losses, options.reduction, x.dtype());
  const Tensor divisor = sum(cast(counts, losses.dtype()));
  return as_mean_over(narrowed(sum(losses) / divisor, x.dtype()), divisor);
}

}  // namespace reel
