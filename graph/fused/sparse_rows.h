#pragma once

#include "reel/core/ir/op.h"

// Ops that touch only some rows of a tensor, with indices as kTake and kPut have them. Only a pass
// makes these. The first checks the indices for the others, which therefore cannot fail, and so may
// run while Variables are being written.
namespace reel::internal {

// (indices; extent, adds): the same indices, once they are seen to be in range. An error names
// `scatter_add` or `scatter`.
extern const Op kCheckIndices;

extern const Op kReadRows;  // (x, indices): as kTake
extern const Op
    kWriteRows;  // (x, updates, indices; adds): as kPutAdd or kPut, and perhaps in place

// (rows, indices; extent), both matrices: the first row for each index becomes the sum of them all,
// and the others 0.
extern const Op kMergeRows;

}  // namespace reel::internal
