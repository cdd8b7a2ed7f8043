#include "reel/training/nn/layers/graph_conv.h"

#include "reel/core/ops.h"
#include "reel/core/ops/composite.h"
#include "reel/training/nn/init.h"
#include "reel/training/nn/layers/building.h"

namespace reel::nn {

using namespace internal;

GraphConv::GraphConv(std::int64_t inputs, std::int64_t outputs, const GraphConvOptions& options)
    : linear_(register_module("lin", Linear(inputs, outputs, {.bias = false}))),
      self_loops_(options.self_loops) {
  init::xavier_uniform(linear_.weight());
  if (options.bias) bias_ = register_parameter("bias", zeros({outputs}));
  describe(to_text("GraphConv(", inputs, ", ", outputs, ')'));
}

Tensor GraphConv::operator()(const Tensor& x, const Tensor& edges,
                             const Tensor& edge_weights) const {
  const LayerScope scope(*this);
  if (x.rank() != 2 || edges.rank() != 2 || edges.size(0) != 2) {
    fail(ErrorKind::kShape, "GraphConv: the features ", x.shape(), " and the edges ", edges.shape(),
         " are not [nodes,inputs] and [2,edges]");
  }
  if (edge_weights.defined())
    check_type(type_of(edge_weights), {x.dtype(), {edges.size(1)}}, "GraphConv: the edge weights");
  const Tensor features = widened(linear_(x));
  const Tensor sources = from_the_start("GraphConv", edges[0], kNegativeId);
  const Tensor targets = from_the_start("GraphConv", edges[1], kNegativeId);
  const Tensor weights = edge_weights.defined() ? widened(edge_weights)
                                                : filled("GraphConv", {edges.size(1)}, 1, features);
  const auto by_target = [&](const Tensor& values) {
    return segment_sum(values, targets, x.size(0));
  };

  const Tensor has_loop = by_target((sources == targets) & (weights != 0)) > 0;
  const Tensor added_loops = cast(logical_not(has_loop) & self_loops_, features.dtype());
  const Tensor degrees = by_target(weights) + added_loops;
  const Tensor scales = expand_dims(where(degrees == 0, 0, rsqrt(degrees)), 1);
  const Tensor sent = features * scales;
  const Tensor received = by_target(take(sent, sources, 0) * expand_dims(weights, 1));
  const Tensor result = (received + sent * expand_dims(added_loops, 1)) * scales;
  return narrowed(bias_ ? result + widened(*bias_) : result, x.dtype());
}

}  // namespace reel::nn
