#include "reel/training/nn/mixture_of_experts.h"

#include "reel/core/column.h"
#include "reel/core/fail.h"
#include "reel/core/ops.h"
#include "reel/training/nn/activations.h"
#include "reel/training/nn/layer_norm.h"

namespace reel::nn {
namespace {

std::int64_t checked_top_k(const MixtureOfExpertsOptions& options) {
  if (options.top_k < 1 || options.top_k > options.experts || options.width < 1 ||
      options.depth < 0) {
    internal::fail(ErrorKind::kInvalidArgument, "MixtureOfExperts: cannot choose ", options.top_k,
                   " of ", options.experts, " experts of width ", options.width, " and depth ",
                   options.depth);
  }
  return options.top_k;
}

Sequential make_expert(std::int64_t inputs, std::int64_t outputs,
                       const MixtureOfExpertsOptions& options) {
  std::vector<Sequential::Layer> layers;
  for (std::int64_t block = 0; block < options.depth; ++block) {
    layers.insert(layers.end(), {Linear(inputs, options.width), LayerNorm(options.width), Gelu()});
    inputs = options.width;
  }
  layers.emplace_back(Linear(inputs, outputs));
  return Sequential(std::move(layers));
}

}  // namespace

MixtureOfExperts::MixtureOfExperts(std::int64_t inputs, std::int64_t outputs,
                                   const MixtureOfExpertsOptions& options)
    : top_k_(checked_top_k(options)),
      router_(register_module("router", Linear(inputs, options.experts))) {
  for (std::int64_t i = 0; i < options.experts; ++i) {
    experts_.push_back(
        register_module("experts." + std::to_string(i), make_expert(inputs, outputs, options)));
  }
}

Tensor MixtureOfExperts::route(const Tensor& x) const {
  const Tensor weights = softmax(router_(x), -1);
  const Tensor picks = expand_dims(topk(weights, top_k_).indices, -1);
  const Tensor chosen = max(picks == arange(weights.size(-1), DType::kI32, x.device()), -2);
  return where(chosen, weights, 0);
}

Tensor MixtureOfExperts::operator()(const Tensor& x) const {
  const Tensor weights = expand_dims(route(x), -1);
  const auto outputs =
      internal::column(experts_, [&](const Sequential& expert) { return expert(x); });
  return sum(stack(outputs, -2) * weights, -2);
}

}  // namespace reel::nn
