#include "reel/training/losses.h"

#include <string_view>
#include <utility>

#include "reel/core/ops.h"
#include "reel/core/ops/composite.h"
#include "reel/training/divisor.h"

namespace reel {
namespace {

using namespace internal;

// The reduction of `formula(output, target)`, which is elementwise.
template <typename Formula>
Tensor pointwise(std::string_view name, const Tensor& output, const Tensor& target,
                 Reduction reduction, Formula formula) {
  check_same_dtype(name, output.dtype(), target.dtype());
  if (output.shape() != target.shape()) {
    fail(ErrorKind::kShape, name, ": the output has shape ", output.shape(), ", but the target ",
         target.shape(), "; reshape one, since a loss does not broadcast");
  }
  return of_floats(name, output, [&](const Tensor& x) {
    return reduced_loss(formula(x, widened(target)), reduction, output.dtype());
  });
}

// Weights for a tensor like `like`, widened.
Tensor checked_weights(std::string_view name, const Tensor& weights, const Tensor& like) {
  check_same_dtype(name, like.dtype(), weights.dtype());
  if (!broadcasts_to(weights.shape(), like.shape())) {
    fail(ErrorKind::kNotBroadcastable, name, ": cannot broadcast weights of shape ",
         weights.shape(), " to ", like.shape());
  }
  return widened(weights);
}

// Throws unless the target is labels or probabilities for these logits. Returns the class axis.
std::int64_t check_classes(std::string_view name, const Tensor& logits, const Tensor& target,
                           std::int64_t class_axis) {
  check_domain(name, Domain::kFloats, logits.dtype());
  const std::int64_t axis = logits.rank() == 1 ? 0 : resolve_axis(name, class_axis, logits.rank());
  Shape labels = logits.shape();
  labels.erase(labels.begin() + axis);
  if (target.shape() != (is_integer(target.dtype()) ? labels : logits.shape())) {
    fail(ErrorKind::kShape, name, ": for logits of shape ", logits.shape(),
         " with classes on axis ", axis, ", the target is integer labels ", labels,
         " or probabilities ", logits.shape(), ", not ", type_of(target),
         logits.rank() > 2 ? "; flatten the leading axes, or set class_axis" : "");
  }
  if (!is_integer(target.dtype())) check_same_dtype(name, logits.dtype(), target.dtype());
  return axis;
}

void check_class_weight(std::string_view name, const Tensor& weight, const TensorType& expected) {
  if (weight.defined()) check_type(type_of(weight), expected, name, ": the class weight");
}

// Integer labels with 0 in place of the ignored ones, and whether each counts.
std::pair<Tensor, Tensor> counted_labels(const Tensor& target, std::int64_t ignore_index) {
  const Tensor labels = target.is<std::int64_t>() ? target : cast(target, DType::kI32);
  const Tensor counts = labels != ignore_index;
  return {where(counts, labels, 0), counts};
}

// The integer labels of a loss. Each tensor has the classes, or else one position, on its last
// axis.
struct Labels {
  // `scores` have their classes last.
  Labels(const Tensor& scores, const Tensor& target, const Tensor& class_weight,
         std::int64_t ignore_index) {
    const auto [labels, counts] = counted_labels(target, ignore_index);
    row_total = cast(expand_dims(counts, -1), scores.dtype());
    is_label = one_hot(labels, scores.size(-1), DType::kBool);
    row_weight = class_weight.defined()
                     ? row_total * expand_dims(take(widened(class_weight), labels, 0), -1)
                     : row_total;
  }

  // A mean divides by the total weight of the labels.
  Tensor reduce(const Tensor& losses, Reduction reduction, DType dtype) const {
    if (reduction != Reduction::kMean) return reduced_loss(losses, reduction, dtype);
    const Tensor divisor = sum(row_weight);
    return as_mean_over(narrowed(sum(losses) / divisor, dtype), divisor);
  }

  Tensor row_total;  // 0 for an ignored label, and otherwise 1.
  Tensor is_label;
  Tensor row_weight;
};

// Minus the log probability of each row's label. Written so, it and its gradient read the logits
// three times in all, and store nothing of their size but that gradient.
Tensor surprise_at(const Tensor& logits, const Tensor& is_label) {
  const Tensor below_peak = logits - stop_gradient(max(logits, -1, /*keepdims=*/true));
  return log(sum(exp(below_peak), -1, /*keepdims=*/true)) -
         sum(where(is_label, below_peak, 0), -1, /*keepdims=*/true);
}

// The logits with their classes last, and the integer labels that go with them. A single logit is
// that of class 1, beside a logit of 0 for class 0.
std::pair<Tensor, Tensor> by_class(const Tensor& logits, const Tensor& target,
                                   std::int64_t class_axis) {
  check_domain("accuracy", Domain::kFloats, logits.dtype());
  const bool is_probability = is_floating(target.dtype());
  const bool is_alike = target.shape() == logits.shape();
  if (is_alike && (!is_probability || logits.rank() < 2 || logits.size(class_axis) == 1)) {
    const Tensor labels = is_probability ? target > 0.5 : target;
    return {stack({zeros_like(logits), logits}, -1),
            labels.is<bool>() ? cast(labels, DType::kI32) : labels};
  }
  const std::int64_t axis = check_classes("accuracy", logits, target, class_axis);
  if (logits.size(axis) == 1) return by_class(squeeze(logits, axis), target, class_axis);
  return {moveaxis(logits, axis, -1), is_probability ? argmax(target, axis) : target};
}

}  // namespace

Tensor internal::reduced_loss(const Tensor& losses, Reduction reduction, DType dtype) {
  if (reduction == Reduction::kNone) return narrowed(losses, dtype);
  if (reduction == Reduction::kSum) return as_sum(narrowed(sum(losses), dtype));
  if (reduction == Reduction::kMean)
    return as_mean_over(narrowed(mean(losses), dtype), losses.size());
  const std::int64_t rows = row_count(losses);
  return as_mean_over(narrowed(sum(losses) / rows, dtype), rows);
}

Tensor mean_over(const Tensor& total, const Tensor& divisor) {
  if (total.rank() != 0 || divisor.rank() != 0) {
    fail(ErrorKind::kShape, "mean_over: takes two single numbers, not tensors of shapes ",
         total.shape(), " and ", divisor.shape());
  }
  check_domain("mean_over", Domain::kFloats, total.dtype());
  const Tensor count = cast(divisor, wide_dtype(total.dtype()));
  return as_mean_over(narrowed(widened(total) / count, total.dtype()), count);
}

Tensor cross_entropy(const Tensor& logits, const Tensor& target) {
  return cross_entropy(logits, target, {});
}

Tensor cross_entropy(const Tensor& logits, const Tensor& target,
                     const CrossEntropyOptions& options) {
  const std::int64_t axis = check_classes("cross_entropy", logits, target, options.class_axis);
  const std::int64_t classes = logits.size(axis);
  if (!(options.label_smoothing >= 0 && options.label_smoothing <= 1)) {
    fail(ErrorKind::kInvalidArgument, "cross_entropy: label_smoothing is ", options.label_smoothing,
         ", expected 0 to 1");
  }
  check_class_weight("cross_entropy", options.weight, {logits.dtype(), {classes}});
  const Tensor scores = moveaxis(widened(logits), axis, -1);
  const auto weighted = [&](const Tensor& shares) {
    return options.weight.defined() ? shares * widened(options.weight) : shares;
  };
  // A class of weight 0 adds nothing, even where its logit is -inf.
  const auto losses_for = [&](const Tensor& shares, const TensorOrScalar& row_total) {
    const double smoothing = options.label_smoothing;
    Tensor smoothed = shares;
    if (smoothing > 0) {
      const Tensor spread =
          full({}, smoothing / static_cast<double>(classes), shares.dtype(), shares.device());
      smoothed = (1 - smoothing) * shares + row_total * spread;
    }
    return -sum(chain(weighted(smoothed), log_softmax(scores)), -1);
  };
  if (!is_integer(target.dtype())) {
    const Tensor losses = losses_for(moveaxis(widened(target), axis, -1), 1);
    return reduced_loss(losses, options.reduction, logits.dtype());
  }

  const Labels labels(scores, target, options.weight, options.ignore_index);
  const auto& [row_total, is_label, row_weight] = labels;
  const Tensor losses = options.label_smoothing > 0 || classes == 0
                            ? losses_for(cast(is_label, scores.dtype()) * row_total, row_total)
                            : squeeze(chain(row_weight, surprise_at(scores, is_label)), -1);
  return labels.reduce(losses, options.reduction, logits.dtype());
}

Tensor nll_loss(const Tensor& log_probabilities, const Tensor& target) {
  return nll_loss(log_probabilities, target, {});
}

Tensor nll_loss(const Tensor& log_probabilities, const Tensor& target, const NLLOptions& options) {
  if (!is_integer(target.dtype()))
    fail(ErrorKind::kDTypeMismatch, "nll_loss: labels are integers, not ", target.dtype());
  const DType dtype = log_probabilities.dtype();
  const std::int64_t axis =
      check_classes("nll_loss", log_probabilities, target, options.class_axis);
  const Tensor scores = moveaxis(widened(log_probabilities), axis, -1);
  check_class_weight("nll_loss", options.weight, {dtype, {scores.size(-1)}});
  const Labels labels(scores, target, options.weight, options.ignore_index);
  const Tensor surprise = -sum(where(labels.is_label, scores, 0), -1);
  return labels.reduce(chain(squeeze(labels.row_weight, -1), surprise), options.reduction, dtype);
}

Tensor accuracy(const Tensor& logits, const Tensor& target) { return accuracy(logits, target, {}); }

Tensor accuracy(const Tensor& logits, const Tensor& target, const AccuracyOptions& options) {
  const auto [scores, given] = by_class(stop_gradient(logits), target, options.class_axis);
  const auto [labels, counts] = counted_labels(given, options.ignore_index);
  // `one_hot` refuses a label that is no class.
  const Tensor is_label = one_hot(labels, scores.size(-1), DType::kBool);
  const Tensor is_hit = take_along_axis(is_label, expand_dims(argmax(scores, -1), -1), -1);
  const Tensor is_right = squeeze(is_hit, -1) & counts & !any(isnan(scores), -1);
  return mean_over(cast(sum(is_right), DType::kF32), sum(counts));
}

Tensor binary_cross_entropy_with_logits(const Tensor& logits, const Tensor& target) {
  return binary_cross_entropy_with_logits(logits, target, {});
}

Tensor binary_cross_entropy_with_logits(const Tensor& logits, const Tensor& target,
                                        const BinaryCrossEntropyOptions& options) {
  constexpr std::string_view kName = "binary_cross_entropy_with_logits";
  return pointwise(kName, logits, target, options.reduction, [&](const Tensor& x, const Tensor& y) {
    const auto times = [&](const Tensor& weights, const Tensor& values) {
      return weights.defined() ? checked_weights(kName, weights, logits) * values : values;
    };
    return times(options.weight, -chain(times(options.positive_weight, y), log_sigmoid(x)) -
                                     chain(1 - y, log_sigmoid(-x)));
  });
}

Tensor mse_loss(const Tensor& output, const Tensor& target) { return mse_loss(output, target, {}); }

Tensor mse_loss(const Tensor& output, const Tensor& target, const LossOptions& options) {
  return pointwise("mse_loss", output, target, options.reduction,
                   [](const Tensor& x, const Tensor& y) { return square(x - y); });
}

Tensor l1_loss(const Tensor& output, const Tensor& target) { return l1_loss(output, target, {}); }

Tensor l1_loss(const Tensor& output, const Tensor& target, const LossOptions& options) {
  return pointwise("l1_loss", output, target, options.reduction,
                   [](const Tensor& x, const Tensor& y) { return abs(x - y); });
}

Tensor huber_loss(const Tensor& output, const Tensor& target) {
  return huber_loss(output, target, {});
}

Tensor huber_loss(const Tensor& output, const Tensor& target, const HuberOptions& options) {
  const double delta = options.delta;
  if (!(delta > 0))
    fail(ErrorKind::kInvalidArgument, "huber_loss: delta is ", delta, ", expected more than 0");
  return pointwise(
      "huber_loss", output, target, options.reduction, [&](const Tensor& x, const Tensor& y) {
        const Tensor error = x - y;
        return where(abs(error) < delta, square(error) / 2, delta * (abs(error) - delta / 2));
      });
}

Tensor kl_div(const Tensor& log_probabilities, const Tensor& target) {
  return kl_div(log_probabilities, target, {});
}

Tensor kl_div(const Tensor& log_probabilities, const Tensor& target, const KLDivOptions& options) {
  return pointwise("kl_div", log_probabilities, target, options.reduction,
                   [&](const Tensor& x, const Tensor& y) {
                     return options.log_target ? chain(exp(y), y - x) : chain(y, log(y) - x);
                   });
}

}  // namespace reel
