#include "reel/training/nn/init.h"

#include <cmath>
#include <numbers>

#include "reel/core/ops.h"
#include "reel/core/ops/composite.h"
#include "reel/core/ops/statistics/random.h"
#include "reel/core/tensor/generator.h"

namespace reel::nn::init {
namespace {

using namespace internal;

void fill_normal(const Variable& weight, double deviation) {
  const Tensor draw = randn(weight.shape(), wide_dtype(weight.dtype()), weight.device());
  weight.assign(cast(draw * deviation, weight.dtype()));
}

void fill_uniform(const Variable& weight, double deviation) {
  const Tensor draw = rand(weight.shape(), wide_dtype(weight.dtype()), weight.device());
  weight.assign(cast((2 * draw - 1) * (std::numbers::sqrt3 * deviation), weight.dtype()));
}

double xavier_deviation(const Variable& weight, double gain) {
  const auto [in, out] = fans(weight.shape());
  return gain * std::sqrt(2.0 / static_cast<double>(in + out));
}

double kaiming_deviation(const Variable& weight, const KaimingOptions& options) {
  const auto [in, out] = fans(weight.shape());
  const auto fan = static_cast<double>(options.fan == Fan::kIn ? in : out);
  return std::sqrt(2 / ((1 + options.negative_slope * options.negative_slope) * fan));
}

}  // namespace

void xavier_uniform(const Variable& weight, double gain) {
  fill_uniform(weight, xavier_deviation(weight, gain));
}

void xavier_normal(const Variable& weight, double gain) {
  fill_normal(weight, xavier_deviation(weight, gain));
}

void kaiming_uniform(const Variable& weight, const KaimingOptions& options) {
  fill_uniform(weight, kaiming_deviation(weight, options));
}

void kaiming_normal(const Variable& weight, const KaimingOptions& options) {
  fill_normal(weight, kaiming_deviation(weight, options));
}

}  // namespace reel::nn::init
