#include "reel/training/nn/layers/normalization.h"

#include <limits>

#include "reel/core/ops.h"
#include "reel/core/ops/composite.h"
#include "reel/core/ops/statistics/moments.h"
#include "reel/training/nn/layers/building.h"

namespace reel::nn {
namespace {

using namespace internal;

double checked_epsilon(std::string_view layer, double epsilon) {
  if (!(epsilon >= 0))
    fail(ErrorKind::kInvalidArgument, layer, ": epsilon is ", epsilon, ", expected 0 or more");
  return epsilon;
}

// Throws unless `x` suits `weight`, which has an element to each of its channels.
void check_channels(std::string_view layer, const Tensor& x, const Variable& weight) {
  check_same_dtype(layer, x.dtype(), weight.dtype());
  if (x.rank() < 2 || x.size(1) != weight.size()) {
    fail(ErrorKind::kShape, layer, ": the input has shape ", x.shape(), ", expected [batch,",
         weight.size(), ",...]");
  }
}

// One value to a channel, shaped to broadcast with `x`.
Tensor by_channel(const Tensor& values, const Tensor& x) {
  return reshape(widened(values), with_extent(repeated(x.rank() - 1, 1), 0, values.size()));
}

}  // namespace

LayerNorm::LayerNorm(std::int64_t width, const LayerNormOptions& options)
    : weight_(register_parameter("weight", ones(sizes("LayerNorm", {width})))),
      epsilon_(checked_epsilon("LayerNorm", options.epsilon)) {
  if (options.bias) bias_ = register_parameter("bias", zeros({width}));
  describe(to_text("LayerNorm(", width, ')'));
}

Tensor LayerNorm::operator()(const Tensor& x) const {
  return layer_norm(x, weight_, if_any(bias_), epsilon_);
}

RMSNorm::RMSNorm(std::int64_t width, const RMSNormOptions& options)
    : weight_(register_parameter("weight", ones(sizes("RMSNorm", {width})))),
      epsilon_(options.epsilon) {
  checked_epsilon("RMSNorm", epsilon_.value_or(0));
  describe(to_text("RMSNorm(", width, ')'));
}

Tensor RMSNorm::operator()(const Tensor& x) const {
  check_same_dtype("RMSNorm", x.dtype(), weight_.dtype());
  if (x.rank() == 0 || x.size(-1) != weight_.size()) {
    fail(ErrorKind::kShape, "RMSNorm: the input has shape ", x.shape(), ", expected [...,",
         weight_.size(), ']');
  }
  const double epsilon = epsilon_.value_or(x.is<double>() ? std::numeric_limits<double>::epsilon()
                                                          : std::numeric_limits<float>::epsilon());
  return of_floats("RMSNorm", x, [&](const Tensor& t) {
    return over_root_mean_square(t, -1, epsilon) * widened(weight_);
  });
}

GroupNorm::GroupNorm(std::int64_t groups, std::int64_t channels, const GroupNormOptions& options)
    : weight_(register_parameter("weight", ones(sizes("GroupNorm", {channels})))),
      bias_(register_parameter("bias", zeros({channels}))),
      groups_(groups),
      epsilon_(checked_epsilon("GroupNorm", options.epsilon)) {
  check_divides("GroupNorm", channels, "channels", groups, "groups");
  describe(to_text("GroupNorm(", groups, ", ", channels, ')'));
}

Tensor GroupNorm::operator()(const Tensor& x) const {
  check_channels("GroupNorm", x, weight_);
  const std::int64_t each = element_count(sub_shape(x.shape(), 1, x.rank())) / groups_;
  return of_floats("GroupNorm", x, [&](const Tensor& t) {
    const Tensor unit = layer_norm(reshape(t, {t.size(0), groups_, each}), {}, {}, epsilon_);
    return reshape(unit, t.shape()) * by_channel(weight_, t) + by_channel(bias_, t);
  });
}

BatchNorm::BatchNorm(std::int64_t channels, const BatchNormOptions& options)
    : weight_(register_parameter("weight", ones(sizes("BatchNorm", {channels})))),
      bias_(register_parameter("bias", zeros({channels}))),
      running_mean_(register_buffer("running_mean", zeros({channels}))),
      running_var_(register_buffer("running_var", ones({channels}))),
      batches_(register_buffer("num_batches_tracked", zeros({}, DType::kI64))),
      options_(options) {
  checked_epsilon("BatchNorm", options.epsilon);
  if (!(options.momentum >= 0 && options.momentum <= 1)) {
    fail(ErrorKind::kInvalidArgument, "BatchNorm: the momentum is ", options.momentum,
         ", expected 0 to 1");
  }
  describe(to_text("BatchNorm(", channels, ')'));
}

Tensor BatchNorm::operator()(const Tensor& x) const {
  check_channels("BatchNorm", x, weight_);
  const Tensor t = widened(x);
  if (!is_training()) {
    const Tensor scale = rsqrt(widened(running_var_) + options_.epsilon) * widened(weight_);
    return narrowed(
        (t - by_channel(running_mean_, t)) * by_channel(scale, t) + by_channel(bias_, t),
        x.dtype());
  }

  const std::int64_t count = x.size() / x.size(1);
  if (count < 2) {
    fail(ErrorKind::kShape, "BatchNorm: training needs two or more values to a channel, and the ",
         "input has shape ", x.shape(),
         "; call eval(), or use drop_last if a last batch, or a rank's shard of it, is so short");
  }
  Shape axes = all_axes(x.rank());
  axes.erase(axes.begin() + 1);
  const Moments moments(t, axes, options_.epsilon);

  const auto track = [&](const Variable& running, const Tensor& seen) {
    const Tensor moved = (1 - options_.momentum) * widened(running) +
                         options_.momentum * flatten(stop_gradient(seen));
    running.assign(cast(moved, running.dtype()));
  };
  track(running_mean_, moments.mean());
  track(running_var_, moments.variance(/*ddof=*/1));
  batches_.assign(batches_ + 1);
  return narrowed(moments.rescaled(by_channel(weight_, t), by_channel(bias_, t)), x.dtype());
}

}  // namespace reel::nn
