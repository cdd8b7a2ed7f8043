#include "reel/core/ops/nn/normalization.h"

#include <limits>

#include "reel/core/dispatch/batching.h"
#include "reel/core/ops/composite.h"
#include "reel/core/ops/statistics/moments.h"
#include "reel/core/ops/statistics/statistics.h"

namespace reel {
namespace internal {
namespace {

Types infer_layer_norm(const Call& call) {
  Types results = infer_along_rows(call);
  call.expect_shape(1, "weight", {call.shape(0).back()});
  if (const double epsilon = call.attributes.real(0); !(epsilon >= 0)) {
    call.fail(ErrorKind::kInvalidArgument, "epsilon is ", epsilon, ", expected 0 or more");
  }
  return results;
}

Tensor row_mean(const Tensor& x) { return sum(x, -1, /*keepdims=*/true) / x.size(-1); }

Tensor below_peak(const Tensor& x) { return x - stop_gradient(max(x, -1, /*keepdims=*/true)); }

}  // namespace

REEL_EARLY const Op kSoftmax({
    .name = "softmax",
    .domain = Domain::kFloats,
    .infer = infer_along_rows,
    .batch = batch_leading_axes,
    .decompose = [](const Attributes&, std::span<const Tensor> in) -> Tensors {
      const Tensor weights = exp(below_peak(in[0]));
      return {weights / sum(weights, -1, /*keepdims=*/true)};
    },
});

REEL_EARLY const Op kLogSoftmax({
    .name = "log_softmax",
    .domain = Domain::kFloats,
    .infer = infer_along_rows,
    .batch = batch_leading_axes,
    .decompose = [](const Attributes&, std::span<const Tensor> in) -> Tensors {
      const Tensor shifted = below_peak(in[0]);
      return {shifted - log(sum(exp(shifted), -1, /*keepdims=*/true))};
    },
});

REEL_EARLY const Op kLayerNorm({
    .name = "layer_norm",
    .arity = 3,
    .attributes = {{"epsilon", AttributeSpec::kReal}},
    .domain = Domain::kFloats,
    .infer =
        [](const Call& call) {
          Types results = infer_layer_norm(call);
          call.expect_shape(2, "bias", call.shape(1));
          return results;
        },
    .batch =
        [](const BatchCall& call) {
          if (call.varies(1) || call.varies(2)) return Tensors();
          return apply_all(call.op, Tensors{call.batch(0), call.examples[1], call.examples[2]},
                           call.attributes);
        },
    .decompose = [](const Attributes& attributes, std::span<const Tensor> in) -> Tensors {
      return {Moments(in[0], -1, attributes.real(0)).standardized() * in[1] + in[2]};
    },
});

REEL_EARLY const Op kLayerNormBackward({
    .name = "layer_norm_backward",
    .arity = 3,
    .attributes = {{"epsilon", AttributeSpec::kReal}},
    .domain = Domain::kFloats,
    .infer = [](const Call& call) -> Types {
      infer_layer_norm(call);
      call.expect_shape(2, "incoming gradient", call.shape(0));
      return {call.type(0), call.type(1), call.type(1)};
    },
    .decompose = [](const Attributes& attributes, std::span<const Tensor> in) -> Tensors {
      const Moments moments(in[0], -1, attributes.real(0));
      const Tensor unit = moments.standardized();
      const Tensor inverse_deviation = moments.inverse_deviation();
      const Tensor& incoming = in[2];
      const Tensor scaled = incoming * in[1];
      return {(scaled - row_mean(scaled) - unit * row_mean(scaled * unit)) * inverse_deviation,
              sum_to(incoming * unit, in[1].shape()), sum_to(incoming, in[1].shape())};
    },
});

}  // namespace internal

using namespace internal;

Tensor softmax(const Tensor& x, std::int64_t axis) {
  return along_axis("softmax", x, axis, [](const Tensor& rows) { return apply(kSoftmax, {rows}); });
}

Tensor log_softmax(const Tensor& x, std::int64_t axis) {
  return along_axis("log_softmax", x, axis,
                    [](const Tensor& rows) { return apply(kLogSoftmax, {rows}); });
}

Tensor layer_norm(const Tensor& x, const Tensor& weight, const Tensor& bias, double epsilon) {
  const std::int64_t width = x.size(resolve_axis("layer_norm", -1, x.shape().size()));
  const auto given_or = [&](const Tensor& given, int value) {
    return given.defined() ? given : full({width}, value, x.dtype(), x.device());
  };
  return apply(kLayerNorm, {x, given_or(weight, 1), given_or(bias, 0)}, {epsilon});
}

Tensor rms_norm(const Tensor& x, const Tensor& weight, std::optional<double> epsilon) {
  const Shape width = {x.size(resolve_axis("rms_norm", -1, x.shape().size()))};
  if (weight.defined()) check_type(type_of(weight), {x.dtype(), width}, "rms_norm: the weight");
  const double least = epsilon.value_or(x.is<double>() ? std::numeric_limits<double>::epsilon()
                                                       : std::numeric_limits<float>::epsilon());
  if (!(least >= 0))
    fail(ErrorKind::kInvalidArgument, "rms_norm: epsilon is ", least, ", expected 0 or more");
  return of_floats("rms_norm", x, [&](const Tensor& t) {
    const Tensor unit = over_root_mean_square(t, -1, least);
    return weight.defined() ? unit * widened(weight) : unit;
  });
}

Tensor normalize(const Tensor& x, const NormalizeOptions& options) {
  const std::int64_t axis = resolve_axis("normalize", options.axis, x.shape().size());
  return of_floats("normalize", x, [&](const Tensor& t) {
    return t / clip(norm(t, axis, {.order = options.order, .keepdims = true}), options.epsilon, {});
  });
}

Tensor cosine_similarity(const Tensor& a, const Tensor& b, std::int64_t axis, double epsilon) {
  return of_pair("cosine_similarity", Domain::kFloats, a, b, [&](const Tensor& x, const Tensor& y) {
    const Shape shape = broadcast_shapes(x.shape(), y.shape());
    const NormalizeOptions unit{.axis = resolve_axis("cosine_similarity", axis, shape.size()),
                                .epsilon = epsilon};
    return sum(normalize(broadcast_to(x, shape), unit) * normalize(broadcast_to(y, shape), unit),
               axis);
  });
}

}  // namespace reel
