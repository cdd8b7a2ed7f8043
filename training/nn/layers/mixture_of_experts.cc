#include "reel/training/nn/layers/mixture_of_experts.h"

#include <functional>

#include "reel/core/ops.h"
#include "reel/core/ops/composite.h"
#include "reel/graph/fused/routing.h"
#include "reel/training/nn/layers/activations.h"

namespace reel::nn {
namespace {

// With fewer experts than this to each one chosen, sorting the rows costs more than it saves.
constexpr std::int64_t kSparseRatio = 4;

std::int64_t checked_top_k(const MixtureOfExpertsOptions& options) {
  if (options.top_k < 1 || options.top_k > options.experts || options.width < 1 ||
      options.depth < 0) {
    internal::fail(ErrorKind::kInvalidArgument, "MixtureOfExperts: cannot choose ", options.top_k,
                   " of ", options.experts, " experts of width ", options.width, " and depth ",
                   options.depth);
  }
  return options.top_k;
}

// For each row, its own expert's value of a small parameter.
template <typename Layer, typename Parameter>
Tensor for_each_row(const std::vector<Layer>& layers, Parameter parameter, const Tensor& route) {
  std::vector<Tensor> all;
  for (const Layer& layer : layers) {
    if (const std::optional<Variable> value = std::invoke(parameter, layer)) all.push_back(*value);
  }
  return take(stack(all, 0), route, 0);
}

Tensor routed_linear(const std::vector<Linear>& layers, const Tensor& rows, const Tensor& route) {
  internal::Tensors inputs = {rows, route};
  for (const Linear& layer : layers) inputs.push_back(layer.weight());
  return apply_all(internal::kRoutedMatmul, inputs, {true})[0] +
         for_each_row(layers, &Linear::bias, route);
}

// True for the `k` largest weights of each row.
Tensor chosen(const Tensor& weights, std::int64_t k) {
  const Tensor picks = expand_dims(topk(weights, k).indices, -1);
  return max(picks == arange(weights.size(-1), DType::kI32, weights.device()), -2);
}

// An expert's output, where it sees zeros for the rows that are not its own, so that an overflow
// there cannot reach a gradient. The norms then bound the rest, which in f32 only weights of some
// 1e36 could make overflow. Halves are masked round every Linear.
Tensor on_own_rows(const std::vector<std::vector<Linear>>& linears,
                   const std::vector<std::vector<LayerNorm>>& norms, std::int64_t expert,
                   const Tensor& x, const Tensor& is_own) {
  const auto if_half = [&](const Tensor& rows) {
    return internal::is_half(x.dtype()) ? where(is_own, rows, 0) : rows;
  };
  Tensor rows = if_half(linears[0][expert](where(is_own, x, 0)));
  for (std::size_t block = 0; block < norms.size(); ++block)
    rows = if_half(linears[block + 1][expert](if_half(gelu(norms[block][expert](rows)))));
  return rows;
}

}  // namespace

MixtureOfExperts::MixtureOfExperts(std::int64_t inputs, std::int64_t outputs,
                                   const MixtureOfExpertsOptions& options)
    : top_k_(checked_top_k(options)),
      router_(register_module("router", Linear(inputs, options.experts))),
      linears_(options.depth + 1),
      norms_(options.depth) {
  for (std::int64_t i = 0; i < options.experts; ++i) {
    std::vector<Sequential::Layer> layers;
    std::int64_t width = inputs;
    for (std::int64_t block = 0; block < options.depth; ++block, width = options.width) {
      layers.insert(layers.end(), {linears_[block].emplace_back(width, options.width),
                                   norms_[block].emplace_back(options.width), Gelu()});
    }
    layers.emplace_back(linears_.back().emplace_back(width, outputs));
    experts_.push_back(register_module("experts." + std::to_string(i), Sequential(layers)));
  }
  describe(internal::to_text("MixtureOfExperts(", top_k_, " of ", options.experts, ')'));
}

Tensor MixtureOfExperts::route(const Tensor& x) const {
  const Tensor weights = softmax(router_(x), -1);
  return where(chosen(weights, top_k_), weights, 0);
}

Tensor MixtureOfExperts::load_balancing_loss(const Tensor& x) const {
  const Tensor weights = softmax(router_(x), -1);
  const Shape rows = internal::all_axes(weights.rank() - 1);
  const Tensor shares = mean(cast(chosen(weights, top_k_), weights.dtype()), rows) / top_k_;
  return std::ssize(experts_) * sum(shares * mean(weights, rows));
}

Tensor MixtureOfExperts::operator()(const Tensor& x) const {
  const LayerScope scope(*this);
  const bool is_sparse = std::ssize(experts_) >= kSparseRatio * top_k_;
  return is_sparse ? by_chosen_experts(x) : by_every_expert(x);
}

// There is a row for each choice that each row of `x` makes, in the order of their experts.
Tensor MixtureOfExperts::by_chosen_experts(const Tensor& x) const {
  const auto [weights, picks] = topk(softmax(router_(x), -1), top_k_);
  const Tensor order = argsort(flatten(picks));
  const Tensor experts = take(flatten(picks), order, 0);
  const Shape leading = internal::sub_shape(x.shape(), 0, x.rank() - 1);
  Tensor rows = take(reshape(x, {element_count(leading), x.size(-1)}), order / top_k_, 0);
  for (std::size_t block = 0; block < norms_.size(); ++block) {
    const std::vector<LayerNorm>& norms = norms_[block];
    rows = gelu(layer_norm(routed_linear(linears_[block], rows, experts)) *
                    for_each_row(norms, &LayerNorm::weight, experts) +
                for_each_row(norms, &LayerNorm::bias, experts));
  }
  rows = routed_linear(linears_.back(), rows, experts);
  const Tensor in_place =
      apply(internal::kScatterAdd, {rows, expand_dims(order, 1)}, {rows.size(0)});
  const Tensor outputs = reshape(in_place, internal::joined({picks.shape(), {rows.size(1)}}));
  return sum(outputs * expand_dims(weights, -1), -2);
}

// To multiply an expert's output by 0 would not do: what overflows there would become NaN.
Tensor MixtureOfExperts::by_every_expert(const Tensor& x) const {
  const Tensor weights = softmax(router_(x), -1);
  const Tensor is_chosen = chosen(weights, top_k_);
  std::vector<Tensor> outputs(experts_.size());
  for (std::int64_t i = 0; i < std::ssize(experts_); ++i)
    outputs[i] = on_own_rows(linears_, norms_, i, x, slice(is_chosen, -1, i, i + 1));
  const Tensor shares = expand_dims(where(is_chosen, weights, 0), -1);
  return sum(internal::chain(shares, stack(outputs, -2)), -2);
}

}  // namespace reel::nn
