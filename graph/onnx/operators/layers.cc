// Products, norms, dropout and losses.

#include "reel/core/ops.h"
#include "reel/core/ops/composite.h"
#include "reel/core/ops/windows.h"
#include "reel/graph/onnx/operators.h"

namespace reel::internal::onnx {
namespace {

constexpr float kEpsilon = 1e-5F;

Tensor times(const Tensor& x, double factor) { return factor == 1 ? x : x * factor; }

Tensor gemm(NodeCall& call) {
  if (call[0].rank() != 2 || call[1].rank() != 2)
    refuse(call[0].shape(), " and ", call[1].shape(), " are not matrices");
  if (call.opset() < 7) call.flag("broadcast");  // It only permits what later opsets always do.
  const Tensor result =
      times(product(widened(call[0]), call.flag("transA"), widened(call[1]), call.flag("transB")),
            call.real_or("alpha", 1));
  const double beta = call.real_or("beta", 1);
  const Tensor addend = call.optional(2);
  if (!addend.defined() || beta == 0) return narrowed(result, call[0].dtype());
  if (!broadcasts_to(addend.shape(), result.shape()))
    refuse("cannot broadcast ", addend.shape(), " to ", result.shape());
  return narrowed(result + times(widened(addend), beta), call[0].dtype());
}

// Input `i`, which has an element for each position of axis 1 of `x`, shaped to broadcast with it.
Tensor per_channel(NodeCall& call, std::size_t i, const Tensor& x) {
  if (x.rank() < 2 || call[i].shape() != Shape{x.size(1)})
    refuse("its input ", i, " has shape ", call[i].shape(),
           ", which does not suit the channels of ", x.shape());
  return reshape(cast(call[i], x.dtype()), with_extent(repeated(x.rank() - 1, 1), 0, x.size(1)));
}

Tensor scaled_and_shifted(NodeCall& call, const Tensor& x) {
  return x * per_channel(call, 1, x) + per_channel(call, 2, x);
}

// Mean 0 and variance 1 over the axes from `first` on.
Tensor standardized(NodeCall& call, const Tensor& x, std::int64_t first) {
  return reshape(layer_norm(flatten(x, first), {}, {}, call.real_or("epsilon", kEpsilon)),
                 x.shape());
}

// Reel computes in f32 or wider, as the default asks.
void check_stash_type(NodeCall& call) {
  if (call.integer_or("stash_type", 1) != 1)
    refuse("its attribute \"stash_type\" is supported only as FLOAT");
}

Outputs batch_norm(NodeCall& call) {
  if (call.opset() < 9 && !call.flag("spatial", true))
    refuse("its attribute \"spatial\" is supported only as 1");
  if (call.opset() < 7 && !call.flag("is_test"))
    refuse("its attribute \"is_test\" is supported only as 1");
  const Tensor x = widened(call[0]);
  const double momentum = call.real_or("momentum", 0.9F);
  const auto normalized = [&](const Tensor& center, const Tensor& variance) {
    const Tensor unit = (x - center) * rsqrt(variance + call.real_or("epsilon", kEpsilon));
    return narrowed(scaled_and_shifted(call, unit), call[0].dtype());
  };
  const Tensor running_mean = per_channel(call, 3, x);
  const Tensor running_variance = per_channel(call, 4, x);
  if (!call.flag("training_mode")) return normalized(running_mean, running_variance);

  const Shape axes = joined({{0}, axes_from(2, x.rank())});
  const Tensor center = mean(x, axes, /*keepdims=*/true);
  const Tensor variance = var(x, axes, /*keepdims=*/true);
  const auto updated = [&](const Tensor& running, const Tensor& present) {
    return cast(flatten(running * momentum + present * (1 - momentum)), call[3].dtype());
  };
  return {normalized(center, variance), updated(running_mean, center),
          updated(running_variance, variance)};
}

// The scale and the bias are for each group at opset 18, and from 21 on for each channel.
Tensor group_norm(NodeCall& call) {
  check_stash_type(call);
  const Tensor x = widened(call[0]);
  const std::int64_t groups = call.attribute<std::int64_t>("num_groups");
  if (groups < 1 || x.size(1) % groups != 0)
    refuse("the channels of ", x.shape(), " do not make ", groups, " groups");
  const Tensor unit = standardized(call, reshape(x, {x.size(0), groups, -1}), 2);
  const Tensor result =
      scaled_and_shifted(call, call.opset() < 21 ? unit : reshape(unit, x.shape()));
  return narrowed(reshape(result, x.shape()), call[0].dtype());
}

Outputs norm_layer(NodeCall& call) {
  check_stash_type(call);
  const Tensor x = call[0];
  const std::int64_t first = call.axis(-1);
  const double epsilon = call.real_or("epsilon", kEpsilon);
  const auto as_row = [&](const Tensor& t) {
    return t.defined() ? flatten(broadcast_to(t, sub_shape(x.shape(), first, x.rank()))) : t;
  };
  const Tensor y = reshape(
      layer_norm(flatten(x, first), as_row(call[1]), as_row(call.optional(2)), epsilon), x.shape());
  if (call.output_count() == 1) return y;
  const Tensor stashed = cast(x, DType::kF32);
  return {y, mean(stashed, axes_from(first, x.rank()), /*keepdims=*/true),
          rsqrt(var(stashed, axes_from(first, x.rank()), /*keepdims=*/true) + epsilon)};
}

Tensor rms_norm(NodeCall& call) {
  check_stash_type(call);
  const Tensor x = widened(call[0]);
  const Tensor power = mean(square(x), axes_from(call.axis(-1), x.rank()), /*keepdims=*/true);
  return cast(x * rsqrt(power + call.real_or("epsilon", kEpsilon)), call[1].dtype()) * call[1];
}

Tensor local_response_norm(NodeCall& call) {
  const Windows windows(call.type(), 1, call.attribute<std::int64_t>("size"), 1, 0, 1);
  const std::int64_t size = windows.size[0];
  const Tensor squares = moveaxis(square(widened(call[0])), 1, -1);
  std::vector<PadWidth> widths(squares.rank());
  widths.back() = {(size - 1) / 2, size / 2};
  const Tensor power = moveaxis(mean(windows.of(pad(squares, widths), 0), -2), -1, 1);
  const Tensor divisor = pow(power * call.real_or("alpha", 1e-4F) + call.real_or("bias", 1),
                             call.real_or("beta", 0.75F));
  return narrowed(widened(call[0]) / divisor, call[0].dtype());
}

Tensor unit_length(NodeCall& call) {
  const std::int64_t order = call.integer_or("p", 2);
  if (order != 1 && order != 2) refuse("its attribute \"p\" is ", order, ", expected 1 or 2");
  const Tensor length =
      norm(call[0], call.axis(-1), {.order = static_cast<double>(order), .keepdims = true});
  return call[0] / where(length == 0, 1, length);
}

Outputs dropped(NodeCall& call) {
  const Tensor x = call[0];
  const bool has_inputs = call.opset() >= 12;
  const bool trains = has_inputs && call.has(2) && call.number(2).real() != 0;
  if (!has_inputs) call.real_or("ratio", 0);
  double rate = 0;
  if (has_inputs && call.optional(1).defined()) {
    if (trains) rate = call.number(1).real();
  } else if (trains) {
    rate = 0.5;
  }
  if (rate == 0) {
    call.integer_or("seed", 0);
    return {x, filled(call.type(), x.shape(), 1, call.opset() < 10 ? x : x == 0)};
  }
  if (call.has_attribute("seed")) refuse("Reel cannot repeat the draws of its attribute \"seed\"");
  const Tensor factors = dropout(ones_like(x), rate);
  return {x * factors, factors != 0};
}

// Of `[batch, classes, ...]`.
Tensor likelihood_loss(NodeCall& call, const Tensor& logs) {
  const Tensor targets = call[1];
  const Tensor counts = call.has_attribute("ignore_index")
                            ? targets != call.attribute<std::int64_t>("ignore_index")
                            : ones(targets.shape(), DType::kBool, targets.device());
  const Tensor labels = where(counts, targets, 0);
  const Tensor weights =
      call.has(2) ? where(counts, take(call[2], labels), 0) : cast(counts, logs.dtype());
  Tensor losses =
      where(counts, -squeeze(take_along_axis(logs, expand_dims(labels, 1), 1), 1) * weights, 0);
  const std::string_view reduction = call.choice("reduction", {"mean", "sum", "none"});
  if (reduction == "none") return losses;
  return reduction == "sum" ? sum(losses) : sum(losses) / sum(weights);
}

}  // namespace

Operators layer_operators() {
  return {
      {"BatchNormalization", 6, batch_norm},
      {"Dropout", 7, dropped},
      {"Einsum", 12,
       [](NodeCall& call) {
         return einsum(call.attribute<std::string>("equation"), call.inputs());
       }},
      {"Gemm", 1, gemm},
      {"GroupNormalization", 18, group_norm},
      {"InstanceNormalization", 1,
       [](NodeCall& call) {
         return narrowed(scaled_and_shifted(call, standardized(call, widened(call[0]), 2)),
                         call[0].dtype());
       }},
      {"LayerNormalization", 17, norm_layer},
      {"LpNormalization", 1, unit_length},
      {"LRN", 1, local_response_norm},
      {"MatMul", 1, [](NodeCall& call) { return matmul(call[0], call[1]); }},
      {"MeanVarianceNormalization", 9,
       [](NodeCall& call) {
         const Shape axes = call.integers_or("axes", {0, 2, 3});
         return (call[0] - mean(call[0], axes, true)) / (stddev(call[0], axes, true) + 1e-9);
       }},
      {"NegativeLogLikelihoodLoss", 12,
       [](NodeCall& call) { return likelihood_loss(call, call[0]); }},
      {"RMSNormalization", 23, rms_norm},
      {"SoftmaxCrossEntropyLoss", 12,
       [](NodeCall& call) {
         const Tensor logs = log_softmax(call[0], 1);
         return Outputs{likelihood_loss(call, logs), logs};
       }},
  };
}

}  // namespace reel::internal::onnx
