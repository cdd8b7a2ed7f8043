#pragma once

#include "reel/core/ir/function.h"

namespace reel::internal {

// Runs every pass, on the graph and on its bodies. The result computes the same, to rounding, at
// the graph's example sizes. It is for a plan, and cannot be differentiated.
Function optimize(Function graph);

// Replaces each op that the graph's device cannot run as it is, in bodies too, by its simpler form.
void legalize(Function& graph);

// Drops ops that do nothing, computes each expression once, and folds constants.
void simplify(Function& graph);

// Computes each expression once.
void share_expressions(Function& graph);

// Folds transposes and sums into the products that they follow, and outer products into the
// updates or loops that read them.
void fuse_products(Function& graph);

// Makes one scan of two that take the same turns, as a scan and the first half of its gradient do.
void merge_scans(Function& graph);

// Drops the results of loops and branches that nothing reads, and the operands that only those
// needed.
void drop_unused_results(Function& graph);

// Makes the constants of bodies operands, so that a body's plan binds nothing of its own.
void lift_constants(Function& graph);

// Moves out of each loop what is the same in every turn, and the products that can be made for all
// its turns at once: those of a sequence with a weight, and the sums that are a weight's gradient.
void hoist_from_loops(Function& graph);

}  // namespace reel::internal
