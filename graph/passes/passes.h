#pragma once

#include "reel/graph/graph_data.h"

namespace reel::internal {

// Runs every pass. The result computes the same, to rounding, at the graph's example sizes.
GraphData optimize(GraphData graph);

// Drops ops that do nothing, computes each expression once, and folds constants.
void simplify(GraphData& graph);

// Computes each expression once.
void share_expressions(GraphData& graph);

// Folds transposes and sums into the products that they follow, and outer products into the
// updates or loops that read them.
void fuse_products(GraphData& graph);

}  // namespace reel::internal
