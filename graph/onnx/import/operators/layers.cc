// Products, norms, dropout and losses.

#include <algorithm>
#include <cmath>

#include "reel/core/ops.h"
#include "reel/core/ops/composite.h"
#include "reel/core/ops/nn/windows.h"
#include "reel/core/ops/statistics/moments.h"
#include "reel/graph/onnx/import/operators.h"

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
  // A vector is a batch with one channel.
  const Tensor x = widened(call[0].rank() == 1 ? expand_dims(call[0], 1) : call[0]);
  const double momentum = call.real_or("momentum", 0.9F);
  const double epsilon = call.real_or("epsilon", kEpsilon);
  const auto finished = [&](const Tensor& y) {
    return narrowed(reshape(y, call[0].shape()), call[0].dtype());
  };
  const Tensor running_mean = per_channel(call, 3, x);
  const Tensor running_variance = per_channel(call, 4, x);
  if (!call.flag("training_mode")) {
    // With one scale, which a plan can fold into a convolution.
    const Tensor scale = rsqrt(running_variance + epsilon) * per_channel(call, 1, x);
    return finished((x - running_mean) * scale + per_channel(call, 2, x));
  }

  const Moments moments(x, joined({{0}, axes_from(2, x.rank())}), epsilon);
  const auto updated = [&](const Tensor& running, const Tensor& present) {
    return cast(flatten(running * momentum + present * (1 - momentum)), call[3].dtype());
  };
  return {finished(scaled_and_shifted(call, moments.standardized())),
          updated(running_mean, moments.mean()), updated(running_variance, moments.variance())};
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

// A scale or a bias may be anything that broadcasts to `x`. The fused op takes one that is the same
// for every row.
Tensor layer_normalized(const Tensor& x, std::int64_t first, const Tensor& scale,
                        const Tensor& bias, double epsilon) {
  const Shape row = joined({repeated(first, 1), sub_shape(x.shape(), first, x.rank())});
  const auto normalized = [&](const Tensor& weight, const Tensor& addend) {
    const auto as_row = [&](const Tensor& t) {
      return t.defined() ? flatten(broadcast_to(t, row)) : t;
    };
    return reshape(layer_norm(flatten(x, first), as_row(weight), as_row(addend), epsilon),
                   x.shape());
  };
  if (broadcasts_to(scale.shape(), row) && (!bias.defined() || broadcasts_to(bias.shape(), row)))
    return normalized(scale, bias);
  const Tensor scaled = normalized({}, {}) * broadcast_to(scale, x.shape());
  return bias.defined() ? scaled + broadcast_to(bias, x.shape()) : scaled;
}

Outputs norm_layer(NodeCall& call) {
  check_stash_type(call);
  const Tensor x = widened(call[0]);
  const std::int64_t first = call.axis(-1);
  const double epsilon = call.real_or("epsilon", kEpsilon);
  const Tensor bias = call.has(2) ? widened(call[2]) : Tensor();
  const Tensor y =
      narrowed(layer_normalized(x, first, widened(call[1]), bias, epsilon), call[0].dtype());
  if (call.output_count() == 1) return y;
  const Moments moments(x, axes_from(first, x.rank()), epsilon);
  return {y, cast(moments.mean(), DType::kF32), cast(moments.inverse_deviation(), DType::kF32)};
}

Tensor rms_norm(NodeCall& call) {
  check_stash_type(call);
  const Tensor x = widened(call[0]);
  const Tensor unit = over_root_mean_square(x, axes_from(call.axis(-1), x.rank()),
                                            call.real_or("epsilon", kEpsilon));
  return cast(unit, call[1].dtype()) * call[1];
}

// ONNX divides by the deviation plus 1e-9.
Tensor mean_variance_norm(NodeCall& call) {
  const Shape axes = resolve_axes(call.type(), call.integers_or("axes", {0, 2, 3}), call[0].rank());
  return of_floats(call.type(), call[0], [&](const Tensor& x) {
    const Moments moments(x, axes);
    const Tensor deviation = moments.deviation();
    return where(deviation == 0, 0, moments.standardized() / (1 + 1e-9 / deviation));
  });
}

// The divisor is worked out from its square root, since it may overflow where the result does not.
Tensor local_response_norm(NodeCall& call) {
  const Windows windows(call.type(), 1, call.attribute<std::int64_t>("size"), 1, 0, 1);
  const std::int64_t size = windows.size[0];
  const double alpha = call.real_or("alpha", 1e-4F) / static_cast<double>(size);
  const double bias = call.real_or("bias", 1);
  if (std::min(alpha, bias) < 0) refuse("its attributes \"alpha\" and \"bias\" must be 0 or more");
  return of_floats(call.type(), call[0], [&](const Tensor& x) {
    std::vector<PadWidth> widths(x.rank());
    const Tensor terms = moveaxis(x * std::sqrt(alpha), 1, -1);
    widths.back() = {(size - 1) / 2, size / 2};
    const Tensor length = moveaxis(norm(windows.of(pad(terms, widths), 0), -2), -1, 1);
    const Tensor factor = pow(hypot(length, std::sqrt(bias)), -call.real_or("beta", 0.75F));
    return x * factor * factor;
  });
}

Tensor unit_length(NodeCall& call) {
  const std::int64_t order = call.integer_or("p", 2);
  if (order != 1 && order != 2) refuse("its attribute \"p\" is ", order, ", expected 1 or 2");
  const std::int64_t axis = call.axis(-1);
  return of_floats(call.type(), call[0], [&](const Tensor& x) {
    const Tensor scaled = x * safe_scale(total_size(x, axis));
    const Tensor length =
        norm(scaled, axis, {.order = static_cast<double>(order), .keepdims = true});
    return scaled / where(length == 0, 1, length);
  });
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

// `logs` is `[batch, classes, ...]`, and not of a half type, whose sums would overflow.
Tensor likelihood_loss(NodeCall& call, const Tensor& logs) {
  const std::int64_t classes = logs.size(1);
  const Shape shape = joined({{logs.size(0)}, sub_shape(logs.shape(), 2, logs.rank())});
  if (!is_integer(call[1].dtype()) || call[1].shape() != shape)
    refuse("its labels are ", type_of(call[1]), ", expected integers of shape ", shape);
  const Tensor targets = cast(call[1], DType::kI64);
  const Tensor counts = call.has_attribute("ignore_index")
                            ? targets != call.attribute<std::int64_t>("ignore_index")
                            : ones(shape, DType::kBool, targets.device());
  const Tensor labels = where(counts, targets, 0);
  const Tensor weights =
      call.has(2) ? where(counts, take(widened(call[2]), labels), 0) : cast(counts, logs.dtype());
  // Unlike `take`, `one_hot` refuses a negative label.
  const Tensor is_label = one_hot(labels, classes, DType::kBool);
  const Tensor losses = chain(weights, -sum(where(is_label, moveaxis(logs, 1, -1), 0), -1));
  const std::string_view reduction = call.choice("reduction", {"mean", "sum", "none"});
  if (reduction == "none") return narrowed(losses, call[0].dtype());
  return narrowed(reduction == "sum" ? sum(losses) : mean(losses) / mean(weights), call[0].dtype());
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
      {"MeanVarianceNormalization", 9, mean_variance_norm},
      {"NegativeLogLikelihoodLoss", 12,
       [](NodeCall& call) { return likelihood_loss(call, widened(call[0])); }},
      {"RMSNormalization", 23, rms_norm},
      {"SoftmaxCrossEntropyLoss", 12,
       [](NodeCall& call) {
         const Tensor logs = log_softmax(widened(call[0]), 1);
         return Outputs{likelihood_loss(call, logs), narrowed(logs, call[0].dtype())};
       }},
  };
}

}  // namespace reel::internal::onnx
