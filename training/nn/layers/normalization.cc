#include "reel/training/nn/layers/normalization.h"

#include "reel/core/ops.h"
#include "reel/core/ops/composite.h"
#include "reel/core/ops/statistics/moments.h"
#include "reel/training/nn/layers/building.h"

namespace reel::internal {

const Variable& Affine::if_affine(const std::optional<Variable>& parameter) {
  if (!parameter)
    fail(ErrorKind::kInvalidArgument, "a norm that was made with affine off has no weight or bias");
  return *parameter;
}

}  // namespace reel::internal

namespace reel::nn {
namespace {

using namespace internal;

double checked_epsilon(std::string_view layer, double epsilon) {
  if (!(epsilon >= 0))
    fail(ErrorKind::kInvalidArgument, layer, ": epsilon is ", epsilon, ", expected 0 or more");
  return epsilon;
}

// Throws unless `x` has this many channels, and the dtype of `own` if the layer has that.
void check_channels(std::string_view layer, const Tensor& x, std::int64_t channels,
                    const std::optional<Variable>& own) {
  if (own) check_same_dtype(layer, x.dtype(), own->dtype());
  if (x.rank() < 2 || x.size(1) != channels) {
    fail(ErrorKind::kShape, layer, ": the input has shape ", x.shape(), ", expected [batch,",
         channels, ",...]");
  }
}

void check_width(std::string_view layer, const Tensor& x, std::int64_t width) {
  if (x.rank() == 0 || x.size(-1) != width) {
    fail(ErrorKind::kShape, layer, ": the input has shape ", x.shape(), ", expected [...,", width,
         ']');
  }
}

// One value to a channel, shaped to broadcast with `x`.
Tensor by_channel(const Tensor& values, const Tensor& x) {
  return reshape(widened(values), with_extent(repeated(x.rank() - 1, 1), 0, values.size()));
}

}  // namespace

LayerNorm::LayerNorm(std::int64_t width, const LayerNormOptions& options)
    : width_(sizes("LayerNorm", {width})[0]),
      epsilon_(checked_epsilon("LayerNorm", options.epsilon)) {
  if (options.affine) weight_ = register_parameter("weight", ones({width}));
  if (options.affine && options.bias) bias_ = register_parameter("bias", zeros({width}));
  describe(to_text("LayerNorm(", width, ')'));
}

Tensor LayerNorm::operator()(const Tensor& x) const {
  const LayerScope scope(*this);
  if (!weight_) check_width("LayerNorm", x, width_);
  return layer_norm(x, if_any(weight_), if_any(bias_), epsilon_);
}

RMSNorm::RMSNorm(std::int64_t width, const RMSNormOptions& options)
    : width_(sizes("RMSNorm", {width})[0]), epsilon_(options.epsilon) {
  checked_epsilon("RMSNorm", epsilon_.value_or(0));
  if (options.affine) weight_ = register_parameter("weight", ones({width}));
  describe(to_text("RMSNorm(", width, ')'));
}

Tensor RMSNorm::operator()(const Tensor& x) const {
  const LayerScope scope(*this);
  check_width("RMSNorm", x, width_);
  return rms_norm(x, if_any(weight_), epsilon_);
}

GroupNorm::GroupNorm(std::int64_t groups, std::int64_t channels, const GroupNormOptions& options)
    : groups_(groups),
      channels_(sizes("GroupNorm", {channels})[0]),
      epsilon_(checked_epsilon("GroupNorm", options.epsilon)) {
  check_divides("GroupNorm", channels, "channels", groups, "groups");
  if (options.affine) {
    weight_ = register_parameter("weight", ones({channels}));
    bias_ = register_parameter("bias", zeros({channels}));
  }
  describe(to_text("GroupNorm(", groups, ", ", channels, ')'));
}

Tensor GroupNorm::operator()(const Tensor& x) const {
  const LayerScope scope(*this);
  check_channels("GroupNorm", x, channels_, weight_);
  const std::int64_t each = element_count(sub_shape(x.shape(), 1, x.rank())) / groups_;
  return of_floats("GroupNorm", x, [&](const Tensor& t) {
    const Tensor unit =
        reshape(layer_norm(reshape(t, {t.size(0), groups_, each}), {}, {}, epsilon_), t.shape());
    return weight_ ? unit * by_channel(weight(), t) + by_channel(bias(), t) : unit;
  });
}

BatchNorm::BatchNorm(std::int64_t channels, const BatchNormOptions& options)
    : running_mean_(register_buffer("running_mean", zeros(sizes("BatchNorm", {channels})))),
      running_var_(register_buffer("running_var", ones({channels}))),
      batches_(register_buffer("num_batches_tracked", zeros({}, DType::kI64))),
      options_(options) {
  if (options.affine) {
    weight_ = register_parameter("weight", ones({channels}));
    bias_ = register_parameter("bias", zeros({channels}));
  }
  checked_epsilon("BatchNorm", options.epsilon);
  if (!(options.momentum >= 0 && options.momentum <= 1)) {
    fail(ErrorKind::kInvalidArgument, "BatchNorm: the momentum is ", options.momentum,
         ", expected 0 to 1");
  }
  describe(to_text("BatchNorm(", channels, ')'));
}

Tensor BatchNorm::operator()(const Tensor& x) const {
  const LayerScope scope(*this);
  check_channels("BatchNorm", x, running_mean_.size(), running_mean_);
  const Tensor t = widened(x);
  const Tensor gain = weight_ ? Tensor(weight()) : filled("BatchNorm", {x.size(1)}, 1, t);
  const Tensor shift =
      by_channel(bias_ ? Tensor(bias()) : filled("BatchNorm", {x.size(1)}, 0, t), t);
  if (!is_training()) {
    const Tensor scale = rsqrt(widened(running_var_) + options_.epsilon) * widened(gain);
    return narrowed((t - by_channel(running_mean_, t)) * by_channel(scale, t) + shift, x.dtype());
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
  return narrowed(moments.rescaled(by_channel(gain, t), shift), x.dtype());
}

}  // namespace reel::nn
