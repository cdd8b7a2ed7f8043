#pragma once

#include <cstdint>
#include <optional>

#include "reel/training/nn/layers/linear.h"

namespace reel::nn {

// For GraphConv.
struct GraphConvOptions {
  bool bias = true;
  bool self_loops = true;  // Whether a node that has no edge to itself gets one, of weight 1.
};

// The graph convolution of Kipf and Welling, with the parameters of PyTorch Geometric's GCNConv.
// Each node sums the transformed features of those with an edge to it, divided by the square roots
// of both their degrees.
class GraphConv : public Cloneable<GraphConv> {
 public:
  GraphConv(std::int64_t inputs, std::int64_t outputs, const GraphConvOptions& options = {});

  // `x` is `[nodes, inputs]`. `edges` is `[2, edges]`, of sources above targets, and has both
  // directions of an undirected edge. An edge of weight 0 is as good as none, and so can pad.
  Tensor operator()(const Tensor& x, const Tensor& edges, const Tensor& edge_weights = {}) const;

  const Variable& weight() const { return linear_.weight(); }  // [outputs, inputs]
  const std::optional<Variable>& bias() const { return bias_; }

 private:
  Linear linear_;
  std::optional<Variable> bias_;
  bool self_loops_;
};

}  // namespace reel::nn
