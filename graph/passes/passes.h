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

// Folds a scale and a shift for each channel, as batch norm has in eval mode, into the steady
// weight of the convolution that they follow.
void fold_scales(Function& graph);

// Folds transposes, casts and sums into the products that they follow, and outer products into the
// updates or loops that read them.
void fuse_products(Function& graph);

// Moves the condition under which an update is kept into its kernel, or onto what it adds.
void fold_conditions(Function& graph);

// Keeps a scatter into a large table of zeros, such as an embedding's gradient, as its rows through
// scaling, norms and sums, so that adding it to a table costs what it writes.
void keep_rows_sparse(Function& graph);

// Checks the indices of each scatter apart from its write, and makes the write as late as it can
// be, so that it may take over the memory of its input.
void write_in_place(Function& graph);

// Packs the weights of products, and lays out those of convolutions, in ops of their own where they
// are steady or are the same in each turn of a loop. Those ops leave the loop.
void prepare_weights(Function& graph);

// Gives each loop that reads a large value a copy of the few cheap ops that make it, so that the
// value is never stored. Batch norm's centred input is such a value.
void repeat_cheap_ops(Function& graph);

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
